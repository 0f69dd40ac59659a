import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { EventType } from "../../schemas/audit.ts";
import { ReasonCode } from "../../schemas/calls.ts";
import { LIMITS } from "../../schemas/limits.ts";
import { PROBLEMS } from "../../schemas/problems.ts";
import { checkConfiguration } from "../../src/core/release/configuration.ts";
import { ROUTES } from "../../src/worker/app.ts";
import { brokenLinks, REPOSITORY, shipped } from "../repository.ts";

const root = new URL("../../", import.meta.url);
const pages = readdirSync(new URL("docs", root))
  .filter((name) => name.endsWith(".md"))
  .map((name) => `docs/${name}`);

test("the list of limits is the code's", () => {
  const units = { KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, s: 1, min: 60, h: 3600, d: 86_400 };
  const rows = [...shipped("docs/limits.md").matchAll(/^- `(\w+)`, ([\d,]+) ?(\w*):/gm)];
  expect(
    Object.fromEntries(rows.map(([, name, n, unit]) => [name, n.replaceAll(",", "") * (units[unit] ?? 1)])),
  ).toEqual(LIMITS);
});

test("the API's page has every route with its audience, and every code", () => {
  const page = shipped("docs/api.md");
  const listed = [...page.matchAll(/\| (`[A-Z]+ \/.*`) \| (.*) \|$/gm)].flatMap(([, routes, audience]) =>
    routes.split(", ").map((route) => `${route} ${audience}`),
  );
  const routes = ROUTES.map(({ method, path, allow }) => `\`${method} ${path}\` ${allow.join(", ")}`);
  expect(listed.sort()).toEqual(routes.sort());
  const codes = [...ReasonCode.options, ...EventType.options, ...Object.keys(PROBLEMS)].map((code) => `\`${code}\``);
  expect(codes.filter((text) => !page.includes(text))).toEqual([]);
});

test("the page of stored records has every table", () => {
  const sources = readdirSync(new URL("durable-objects", root), { recursive: true }).filter((name) =>
    name.endsWith(".ts"),
  );
  const tables = sources.flatMap((name) =>
    [...shipped(`durable-objects/${name}`).matchAll(/CREATE TABLE (\w+)/g)].map(([, table]) => table),
  );
  expect(tables.filter((table) => !shipped("docs/storage.md").includes(`\`${table}\``))).toEqual([]);
});

test("CONTRIBUTING.md names every suite, and no script that is gone", () => {
  const scripts = Object.keys(JSON.parse(shipped("package.json")).scripts);
  const named = new Set(shipped("CONTRIBUTING.md").match(/(?<=`)test:\w+(?=`)/g));
  expect(named).toEqual(new Set(scripts.filter((name) => name.startsWith("test:"))));
});

test("the policy page's configuration publishes", () => {
  expect(checkConfiguration(parse(/```yaml\n(.*?)```/s.exec(shipped("docs/policy.md"))[1]))).toMatchObject({
    ok: true,
    warnings: [],
  });
});

test("the README lists every page, and every link leads to a file and its heading", () => {
  expect(pages.filter((page) => !shipped("README.md").includes(`(${page})`))).toEqual([]);
  for (const page of ["README.md", "CONTRIBUTING.md", ...pages])
    expect.soft(brokenLinks(REPOSITORY + page), page).toEqual([]);
});
