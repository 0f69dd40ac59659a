import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Miniflare } from "miniflare";
import { expect, onTestFinished, test } from "vitest";
import { REPOSITORY } from "../repository.ts";

const script = () => readFileSync(join(REPOSITORY, "dist/worker.js"), "utf8");

test("the built Worker is ASCII", () => {
  expect(script().match(/[\u0080-\uffff]/g)).toBeNull();
});

test("the built Worker asks for no random bytes as it starts, which the runtime would refuse", async () => {
  const watcher = `
    let asked = 0;
    crypto.getRandomValues = () => void asked++;
    export default { fetch: () => Response.json(asked) };`;
  const modules = Object.entries({
    "main.js": 'export { default } from "./watcher.js"; import "./worker.js";',
    "watcher.js": watcher,
    "worker.js": script(),
  }).map(([path, contents]) => ({ type: "ESModule", path, contents }));
  const miniflare = new Miniflare({ modules, compatibilityDate: "2026-04-26", cf: false });
  onTestFinished(() => miniflare.dispose());
  expect(await (await miniflare.dispatchFetch("http://localhost/")).json()).toBe(0);
});
