import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium, firefox } from "playwright-core";

/** The first of `names` that is on PATH, unless `variable` holds a path. */
function find(variable, names) {
  const places = process.env.PATH.split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  const path = process.env[variable] ?? places.find((place) => existsSync(place));
  if (!path) throw new Error(`This needs ${names[0]}. Install it, or give its path in ${variable}.`);
  return path;
}

export function launchChromium(args = []) {
  const executablePath = find("CHROMIUM", ["chromium", "chromium-browser", "google-chrome"]);
  return chromium.launch({ executablePath, args: ["--disable-quic", "--disable-gpu", ...args] });
}

/** This channel drives a stock Firefox, over WebDriver BiDi. */
export function launchFirefox() {
  return firefox.launch({ channel: "moz-firefox", executablePath: find("FIREFOX", ["firefox", "firefox-esr"]) });
}
