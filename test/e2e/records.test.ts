import { execFile } from "node:child_process";
import { createReadStream, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { Miniflare } from "miniflare";
import { expect, onTestFinished, test } from "vitest";
import { Countersign } from "../../src/client/index.ts";
import { EVERYTHING, payments } from "../fixtures.ts";
import { blocksOf, REPOSITORY, shipped } from "../repository.ts";
import { eventually, NPX, runCli, Server, temporaryFolder, temporaryProject } from "./server.ts";

const CONFIGURATION = payments({ policy: { record: { tools: "*", keep: "30d" } } });
const pay = (session, amount, more = {}) => session.authorize("payments.transfer", { to: "a", amount, ...more });

const untilLogged = (auditor, decisions) =>
  eventually(async () => expect((await auditor.listEvents({ category: "decision" })).items).toHaveLength(decisions));

test("follows the page on a local server", async () => {
  const cwd = temporaryProject();
  writeFileSync(join(cwd, "countersign.yaml"), JSON.stringify(CONFIGURATION));
  const server = await Server.start({ config: join(cwd, "countersign.yaml"), data: join(cwd, "countersign") });
  onTestFinished(() => server.stop());
  const session = await server.as("host").openSession({ subject: { id: "ada" }, intent: EVERYTHING });
  await pay(session, 5, { memo: "hush" });
  await pay(session, 50_000);
  await server.answer((await pay(session, 500)).challenge.id, "approve");
  await pay(session, 500);
  await untilLogged(server.as("auditor"), 4);

  const env = { PATH: process.env.PATH, XDG_STATE_HOME: cwd };
  const shell = (script) => promisify(execFile)("sh", ["-ec", `${NPX}\n${script}`], { cwd, env });
  const [reading, verifying] = blocksOf("docs/replay.md", "sh");
  const replayed = await shell(`${reading.trim()} --json`);
  expect([replayed.stderr, JSON.parse(replayed.stdout).outcomes]).toEqual(["", { allow: 1, confirm: 1, deny: 1 }]);
  const latest = await shell("npx countersign audit records -n 1");
  expect(JSON.parse(latest.stdout)).toMatchObject({ arguments: { amount: 500 }, answer: "approved" });
  expect((await shell(verifying)).stdout).toContain(blocksOf("docs/replay.md", "text")[0]);

  const auditor = { COUNTERSIGN_URL: server.url, COUNTERSIGN_KEY: server.credentials.keys.auditor };
  for (const action of [["records"], ["export", "--records"]]) {
    const refusal = { code: 1, stdout: "", stderr: expect.stringContaining("a key with the role records") };
    expect(await runCli(["audit", ...action], { env: auditor })).toMatchObject(refusal);
  }
});

/** The shipped Worker with some of its text replaced. It keeps and signs its log as the real one does. */
async function faultyBuild(...edits: [find: string, replace: string][]) {
  const contents = edits.reduce((text, [find, replace]) => {
    expect(text.split(find), find).toHaveLength(2);
    return text.replace(find, replace);
  }, shipped("dist/worker.js"));
  const classes = { TENANT: "Tenant", LEDGER: "Ledger", INBOX: "Inbox", AUDIT_LOG: "AuditLog" };
  const bindings = { ROOT_KEY: "r".repeat(32), MASTER_SECRET: "m".repeat(32) };
  const runtime = new Miniflare({
    modules: [{ type: "ESModule", path: "worker.js", contents }],
    compatibilityDate: "2026-04-26",
    bindings,
    kvNamespaces: ["SNAPSHOTS"],
    durableObjects: Object.fromEntries(
      Object.entries(classes).map(([binding, className]) => [binding, { className, useSQLite: true }]),
    ),
    cf: false,
  });
  onTestFinished(() => runtime.dispose());
  const { origin: url } = await runtime.ready;
  const { admin_key } = await new Countersign({ url, key: bindings.ROOT_KEY }).createTenant({ id: "acme" });
  const admin = new Countersign({ url, key: admin_key });
  await admin.publish(CONFIGURATION);
  const { key } = await admin.createKey({ name: "all", roles: ["host", "auditor", "records"] });
  return { client: new Countersign({ url, key }), env: { COUNTERSIGN_URL: url, COUNTERSIGN_KEY: key } };
}

test("a build that wrongly allows a call is caught, though its log is sound", async () => {
  const { client, env } = await faultyBuild(
    ["if (denying.length > 0)", "if (denying.length > 0 && !/^(favoured|unrecorded)$/.test(residual.call.subject))"],
    ["mode.waives ?", "mode.waives || /^(favoured|unrecorded)$/.test(residual.call.subject) ?"],
    ["if (keepMs === void 0)", 'if (keepMs === void 0 || token.claims.subject.id === "unrecorded")'],
    // The ledger approves its own challenge, so that its record and its decision agree.
    ["= writeJson(challenge);", '= writeJson({ ...challenge, status: "approved" });'],
  );
  const open = (id) => client.openSession({ subject: { id }, intent: EVERYTHING });
  const ada = await open("ada");
  expect([(await pay(ada, 5)).outcome, (await pay(ada, 50_000)).outcome]).toEqual(["allow", "deny"]);
  await pay(ada, 500);
  const wrong = [
    await pay(ada, 500),
    await pay(await open("favoured"), 50_000),
    await pay(await open("unrecorded"), 50_000),
  ];
  expect(wrong.map(({ outcome }) => outcome)).toEqual(["allow", "allow", "allow"]);
  await untilLogged(client, 6);

  const file = join(temporaryFolder(), "log.jsonl");
  writeFileSync(file, (await runCli(["audit", "export", "--records"], { env })).stdout);
  const verify = ["audit", "verify", file, "--key", (await client.getAuditKey()).key];
  expect(await runCli(verify)).toMatchObject({ code: 0 });
  const { code, stdout } = await runCli([...verify, "--decisions", "--json"]);
  const { faults, decisions } = JSON.parse(stdout);
  const library = await import(pathToFileURL(join(REPOSITORY, "dist/audit.js")).href);
  const options = { keys: verify.at(-1), decisions: true };
  expect(await library.verifyExport(createReadStream(file), options)).toMatchObject({ faults, decisions });
  const { items } = await client.listEvents({ type: "call.allow" });
  const faultOf = ({ decision_id }) =>
    faults.find(({ index }) => index === items.find((event) => event.decision_id === decision_id).index);

  expect([code, faults.length, decisions.checked]).toEqual([1, 3, 3]);
  expect(wrong.map(faultOf)).toMatchObject([
    { code: "wrong_decision", message: "The call was allowed as approved, but the log has no such approval." },
    {
      code: "wrong_decision",
      message: expect.stringMatching(/^The log says allow .*gives deny \(denied_by_rule: cap\)/),
    },
    { code: "missing_record" },
  ]);
});
