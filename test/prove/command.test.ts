/** `countersign prove` as a process, and what `apply` and `suggest` show of it. */
import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runCli, Server, temporaryFolder } from "../e2e/server.ts";
import { tool } from "../fixtures.ts";
import { REPOSITORY, shipped } from "../repository.ts";

const GOOD = shipped("examples/support-chat/countersign.yaml");
const LOOSE = GOOD.replace("above: 2000 } }\n      message", "above: 3000 } }\n      message");

function written(files) {
  const folder = temporaryFolder();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return Object.fromEntries(Object.keys(files).map((name) => [name.split(".")[0], join(folder, name)]));
}

test("it exits with 0 when all is proved, and otherwise prints a line that replay decides alike", async () => {
  const { good, loose, calls } = written({ "good.yaml": GOOD, "loose.yaml": LOOSE, "calls.jsonl": "" });
  expect(await runCli(["prove", good])).toEqual({
    code: 0,
    stdout: expect.stringContaining("2 invariants: 2 proved."),
    stderr: "",
  });

  const { code, stdout } = await runCli(["prove", loose, "--against", good, "--json"]);
  const { results } = JSON.parse(stdout);
  expect([code, results]).toMatchObject([1, [{ id: "refund", status: "refuted", call: { tool: "refund" } }]]);
  writeFileSync(calls, JSON.stringify(results[0].call));
  const replay = await runCli(["replay", calls, "--config", loose, "--against", good]);
  expect(replay).toMatchObject({ code: 1, stdout: expect.stringContaining("deny (budget) ->"), stderr: "" });
});

test("the calls of one report replay together, though their sessions differ", async () => {
  const invariants = ["prompt", "allow"].map((mode) => ({ id: mode, when: { mode: [mode] }, never: ["allow"] }));
  const configuration = { tools: [tool("read")], policy: { rules: [{ id: "all", effect: "allow", tools: "*" }] } };
  const { config, calls } = written({
    "config.json": JSON.stringify({ ...configuration, invariants }),
    "calls.jsonl": "",
  });
  const { results } = JSON.parse((await runCli(["prove", config, "--json"])).stdout);
  writeFileSync(calls, results.map(({ call }) => JSON.stringify(call)).join("\n"));
  expect((await runCli(["replay", calls, "--config", config])).stdout).toContain("2 allow");
});

test("a proof that turns on what is denied says what it does not cover", async () => {
  const { good } = written({ "good.yaml": GOOD });
  expect((await runCli(["prove", good, "--against", good])).stdout).toMatch(/^Not covered: .* limit on size or cost/m);
  expect(JSON.parse((await runCli(["prove", good, "--against", good, "--json"])).stdout).caveat).toContain("limit");
});

test("a fault in an invariant names its line, and a wrong option is refused", async () => {
  const { bad } = written({ "bad.yaml": GOOD.replace("args.amount > 50 }, never", "args.amont > 50 }, never") });
  const line = GOOD.split("\n").findIndex((text) => text.includes("over-50-needs-a-yes")) + 1;
  expect(await runCli(["prove", bad])).toMatchObject({ code: 1, stderr: expect.stringContaining(`bad.yaml:${line}:`) });
  expect(await runCli(["prove", bad, "--timeout", "soon"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--timeout"),
  });
});

test("without the solver it says how to get it", () => {
  const { good } = written({ "good.yaml": GOOD });
  const folder = temporaryFolder();
  for (const path of ["dist/cli", "package.json"])
    cpSync(join(REPOSITORY, path), join(folder, path), { recursive: true });
  mkdirSync(join(folder, "node_modules"));
  for (const name of readdirSync(join(REPOSITORY, "node_modules")).filter((each) => each !== "z3-solver")) {
    symlinkSync(join(REPOSITORY, "node_modules", name), join(folder, "node_modules", name));
  }
  const ran = spawnSync(process.execPath, [join(folder, "dist/cli/main.js"), "prove", good], {
    encoding: "utf8",
    env: {},
  });
  expect(ran).toMatchObject({ status: 1, stderr: expect.stringContaining("npm install z3-solver") });
});

test("apply shows what becomes looser, and publishes all the same", async () => {
  const server = await Server.start();
  onTestFinished(() => server.stop());
  const { good, loose } = written({ "good.yaml": GOOD, "loose.yaml": LOOSE });
  const apply = (...args) => runCli(["apply", ...args, "--data", server.data]);
  await apply(good);
  expect(await apply(loose)).toEqual({
    code: 0,
    stdout: expect.stringContaining("Published release"),
    stderr: expect.stringMatching(/refuted +refund: This call got deny/),
  });
  expect(JSON.parse((await apply(good, "--json")).stdout).proof).toEqual({
    results: [{ id: "refund", status: "proved" }],
  });
});

test("suggest shows a call that its proposals let through", async () => {
  const line = (at) =>
    JSON.stringify({
      session: `s${at}`,
      tool: "payments.transfer",
      arguments: { to: "ada", amount: 150 },
      answer: "approved",
    });
  const { starter, calls } = written({
    "starter.yaml": shipped("examples/starter/countersign.yaml"),
    "calls.jsonl": Array.from({ length: 30 }, (_, at) => line(at)).join("\n"),
  });
  expect((await runCli(["suggest", calls, "--config", starter])).stdout).toMatch(
    /refuted +payments.transfer: This call got confirm, and now gets allow/,
  );
});
