import { expect, test } from "vitest";
import { Countersign } from "../../src/client/index.ts";
import { runCli } from "./server.ts";
import { rootKey, url } from "./service.ts";

async function newTenant() {
  const { admin_key } = await new Countersign({ url, key: rootKey }).createTenant({ id: `t-${crypto.randomUUID()}` });
  return (...args: string[]) =>
    runCli(["settings", ...args], { env: { COUNTERSIGN_URL: url, COUNTERSIGN_KEY: admin_key } });
}

const DEFAULTS = `lease               10s
approval_url        the console
audit_retention     for ever
denials_per_minute  60
budget_percent      80
`;

test("settings shows the settings, changes those that are given, and puts defaults back", async () => {
  const settings = await newTenant();
  expect(await settings()).toEqual({ code: 0, stdout: DEFAULTS, stderr: "" });

  const page = "https://app.test/{id}";
  const changes = ["--approval-url", page, "--audit-retention", "400d", "--alerts", '{"budget_percent": 50}'];
  expect((await settings(...changes)).stdout).toMatch(/audit_retention +400d\n.*budget_percent +50\nIn effect/s);
  const shortened = await settings("--lease", "2s", "--json");
  expect(shortened.stderr).toMatch(/^Warning: A lease must cover/);
  expect(JSON.parse(shortened.stdout)).toMatchObject({
    lease: "2s",
    approval_url: page,
    audit_retention: "400d",
    alerts: { denials_per_minute: 60, budget_percent: 50 },
    effective_at: expect.any(String),
  });

  await settings(
    ...["--lease", "--approval-url", "--audit-retention", "--alerts"].flatMap((name) => [name, "default"]),
  );
  expect((await settings()).stdout).toBe(DEFAULTS);
});

test("a bad value is named by its option, and nothing changes", async () => {
  const settings = await newTenant();
  const faults = [
    ["--lease", "soon", "must be a duration"],
    ["--audit-retention", "6m", "is under a day"],
    ["--audit-retention", "36601d", "is past the limit retention_seconds"],
    ["--alerts", '{"budget_percent": 101}', "budget_percent must be at most 100"],
  ];
  for (const [option, value, words] of faults) {
    expect(await settings("--approval-url", "https://app.test/{id}", option, value)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`${option} ${words}`),
    });
  }
  expect((await settings()).stdout).toBe(DEFAULTS);
});
