import { afterAll, beforeAll, onTestFinished } from "vitest";
import { launchChromium } from "../../scripts/console/chromium.mjs";

/** Call at the top of a file. The answer opens a page in a profile of its own, which lasts for one test. */
export function useChromium() {
  let browser;
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser?.close());

  return async (options = {}) => {
    const profile = await browser.newContext(options);
    onTestFinished(() => profile.close());
    profile.setDefaultTimeout(15_000);
    return profile.newPage();
  };
}
