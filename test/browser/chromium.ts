import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, onTestFinished } from "vitest";

function executable() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const places = process.env.PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  const found = process.env.CHROMIUM ?? places.find((place) => existsSync(place));
  if (!found) throw new Error("These tests need Chromium. Install it, or give its path in CHROMIUM.");
  return found;
}

/** Call at the top of a file. The answer opens a page in a profile of its own, which lasts for one test. */
export function useChromium() {
  let browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: executable(), args: ["--disable-quic", "--disable-gpu"] });
  });
  afterAll(() => browser?.close());

  return async (options = {}) => {
    const profile = await browser.newContext(options);
    onTestFinished(() => profile.close());
    profile.setDefaultTimeout(15_000);
    return profile.newPage();
  };
}
