/** What `scripts/console-assets.mjs` builds from `browser/`. */
export const files: Readonly<Record<string, string>>;
/** Changes with any of them, so that a browser may keep them for good. */
export const version: string;
