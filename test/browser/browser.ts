import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { launchChromium, launchFirefox } from "../../scripts/console/browsers.mjs";

export const IS_FIREFOX = process.env.TEST_BROWSER === "firefox";

/** Call at the top of a file. The answer opens a page in a profile of its own, which lasts for one test. */
export function useBrowser() {
  let browser;
  beforeAll(async () => {
    browser = await (IS_FIREFOX ? launchFirefox() : launchChromium());
  });
  afterAll(() => browser?.close());

  return async (options = {}) => {
    // Firefox cannot be told a colour scheme over BiDi.
    const unsupported = IS_FIREFOX ? { colorScheme: undefined } : {};
    const profile = await browser.newContext({ ignoreHTTPSErrors: true, ...options, ...unsupported });
    // Chromium now and then never answers a close that meets a navigation. Such a profile ends with the browser.
    onTestFinished(() => Promise.race([profile.close(), sleep(10_000)]));
    profile.setDefaultTimeout(60_000);
    return profile.newPage();
  };
}
