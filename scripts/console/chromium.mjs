import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

/** The Chromium that is on PATH, or that CHROMIUM names. */
export function launchChromium() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const places = process.env.PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  const executablePath = process.env.CHROMIUM ?? places.find((place) => existsSync(place));
  if (!executablePath) throw new Error("This needs Chromium. Install it, or give its path in CHROMIUM.");
  return chromium.launch({ executablePath, args: ["--disable-quic", "--disable-gpu"] });
}
