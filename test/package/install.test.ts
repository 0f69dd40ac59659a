/** The package as a user gets it. These tests reach the npm registry, and the git install sees only what is committed. */
import { execFile } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { Server } from "../e2e/server.ts";
import { blocksOf, brokenLinks, REPOSITORY } from "../repository.ts";
import { followTutorial, followWebApp, printed } from "./newcomer.ts";

const INSTALL_TIMEOUT_MS = 300_000;

const scratch = mkdtempSync(join(tmpdir(), "countersign-package-"));
afterAll(() => rmSync(scratch, { recursive: true, force: true }), INSTALL_TIMEOUT_MS);

/** Rejects, with all that it printed, unless the program exits with 0. */
async function run(cwd: string, program: string, ...args: string[]): Promise<string> {
  const { stdout } = await promisify(execFile)(program, args, { cwd }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

async function installInEmptyFolder(name: string, source: string): Promise<string> {
  const project = join(scratch, name);
  mkdirSync(project);
  writeFileSync(join(project, "package.json"), '{"type": "module"}');
  await run(project, "npm", "install", "--prefer-offline", "--no-audit", "--no-fund", source);
  return project;
}

const countersign = (project: string, ...args: string[]) => run(project, "npx", "--no", "--", "countersign", ...args);

const CONSUMER = `
import { ApprovalPending, Countersign, type Decision, Denied, type JsonObject, type Receipt, Session } from "countersign";
import { type FaultCode, verifyExport, verifyReceipt } from "countersign/audit";
import { localReads } from "countersign/local";
import app, { createApp, type CountersignEnv } from "countersign/worker";

export { AuditLog, Inbox, Ledger, Tenant } from "countersign/worker";

export function mount(request: Request, env: CountersignEnv, context: { waitUntil(work: Promise<unknown>): void }) {
  // @ts-expect-error The service needs its bindings.
  app.fetch(request, {}, context);
  const service = createApp({ basePath: "/countersign" });
  const fetch = async (url: string, init: RequestInit) => service.fetch(new Request(url, init), env, context);
  return new Countersign({ url: request.url, key: "", fetch, local: localReads({ onDispute: ({ call_id }) => call_id }) });
}

export async function audit(auditor: Countersign, receipt: Receipt, keys: string): Promise<FaultCode | number> {
  const [fault] = (await verifyExport(await auditor.exportLog(), { keys })).faults;
  const result = await verifyReceipt(receipt, await auditor.getProof(receipt.audit), { keys });
  // @ts-expect-error Only a check that passed has an event.
  result.event;
  return fault?.code ?? (result.ok ? result.event.index : result.fault.code);
}

export async function transfer(url: string, key: string): Promise<number | string> {
  const intent = { tools: ["payments.*"], capabilities: "*", resources: "*" } as const;
  const session = await new Countersign({ url, key, fetch }).openSession({ subject: { id: "ada" }, intent });
  const page = new Session({ url, token: session.token });
  const decision: Decision = await page.authorize("payments.transfer", "{}");
  // @ts-expect-error There is no such outcome.
  decision.outcome === "maybe";
  // @ts-expect-error Only a host closes a session.
  page.close();
  await page.run("payments.transfer", "{}", {}, (approved) => approved satisfies JsonObject);
  try {
    return await session.run("payments.transfer", { amount: 40 }, {}, async ({ amount }) => amount);
  } catch (error) {
    if (error instanceof ApprovalPending) return error.challenge.url;
    if (error instanceof Denied) return error.reasons.map(({ code }) => code).join();
    throw error;
  }
}`;

const PYTHON = `
import { readFileSync } from "node:fs";
import { Countersign, CountersignError } from "countersign";
import { memoryFs, readFile, ToolHost, workspaceFiles } from "countersign/host";
import { monty } from "countersign/host/node";

const { url, keys } = JSON.parse(readFileSync(process.argv[2] + "/credentials.json", "utf8"));
const tools = [readFile, monty()];
await new Countersign({ url, key: keys.admin }).publish({
  tools: tools.map((tool) => tool.definition),
  policy: { rules: [{ id: "all", effect: "allow", tools: "*" }] },
});
const intent = { tools: "*", capabilities: "*", resources: "*" };
const session = await new Countersign({ url, key: keys.host }).openSession({ subject: { id: "ada" }, intent });
const backends = { fs: memoryFs({ "/work/a": "hello" }) };
const host = new ToolHost({ session, root: "/work", tools, backends, policies: [workspaceFiles()] });

console.log((await host.invoke("read_file", { path: "a" })).output);
await host.invoke("monty", { code: "Path('a').read_text().upper()" }).then(
  ({ output }) => console.log(output.value),
  (error) => console.log(error instanceof CountersignError && error.code, error.message),
);`;

describe("the packed tarball", () => {
  let tarball: string;
  let project: string;
  beforeAll(async () => {
    await run(REPOSITORY, "npm", "pack", "--pack-destination", scratch);
    tarball = join(scratch, readdirSync(scratch).find((name) => name.endsWith(".tgz")) ?? "");
    project = await installInEmptyFolder("tarball", tarball);
  }, INSTALL_TIMEOUT_MS);

  it("runs the demo, which prints what the README shows", async () => {
    expect(await countersign(project, "demo")).toMatch(printed(blocksOf("README.md", "text").join("")));
  });

  it("has the manual, and every file that a page links to", () => {
    const installed = join(project, "node_modules/countersign");
    const pages = readdirSync(installed, { recursive: true, encoding: "utf8" }).filter(
      (file) => file.endsWith(".md") && !file.startsWith("node_modules"),
    );
    expect(pages).toEqual(expect.arrayContaining(["README.md", "docs/tutorial.md"]));
    for (const page of pages) expect.soft(brokenLinks(join(installed, page)), page).toEqual([]);
  });

  it("takes a newcomer through the tutorial, and then the web app's commands", async () => {
    await followWebApp(await followTutorial(tarball));
  });

  it("writes the starter", async () => {
    await countersign(project, "init");
    expect(readFileSync(join(project, "countersign.yaml"), "utf8")).toContain("payments.transfer");
  });

  it("exports the client", async () => {
    const script = 'console.log(Object.keys(await import("countersign")).join(" "))';
    expect(await run(project, process.execPath, "--input-type=module", "-e", script)).toBe(
      "ApprovalPending Countersign CountersignError Denied Refused Session paginate webSockets\n",
    );
  });

  it("exports the verifier", async () => {
    const script = 'console.log(Object.keys(await import("countersign/audit")).join(" "))';
    expect(await run(project, process.execPath, "--input-type=module", "-e", script)).toBe(
      "openCheckpoint verifyConsistency verifyExport verifyInclusion verifyReceipt\n",
    );
  });

  it.each([
    ["ai", "ai"],
    ["openai-agents", "@openai/agents"],
    ["langchain", "@langchain/core"],
  ])("installs no framework, and countersign/%s asks for %s", async (adapter, framework) => {
    const script = `await import("countersign/${adapter}")`;
    await expect(run(project, process.execPath, "--input-type=module", "-e", script)).rejects.toThrow(
      `Cannot find package '${framework}'`,
    );
  });

  it("has adapters that keep the types of tools, and share the client's errors", async () => {
    const beside = join(scratch, "adapters");
    cpSync(join(project, "node_modules/countersign"), join(beside, "node_modules/countersign"), { recursive: true });
    for (const name of ["ai", "@openai", "@langchain", "langchain", "zod", "valibot", "@standard-schema"]) {
      symlinkSync(join(REPOSITORY, "node_modules", name), join(beside, "node_modules", name));
    }
    cpSync(new URL("adapters.mts", import.meta.url), join(beside, "adapters.mts"));
    const options = ["--strict", "--noEmit", "--skipLibCheck", "--target", "es2022", "--module", "nodenext"];
    expect(await run(beside, join(REPOSITORY, "node_modules/.bin/tsc"), ...options, "adapters.mts")).toBe("");
    for (const name of ["ai", "openai-agents", "langchain"]) {
      const code = readFileSync(join(beside, `node_modules/countersign/dist/adapters/${name}.js`), "utf8");
      expect(code).toContain('import { CountersignError } from "../client.js"');
    }
  });

  it.each([
    ["nodenext", "nodenext"],
    ["bundler", "esnext"],
  ])("has types that hold under tsc --strict with %s resolution", async (resolution, module) => {
    writeFileSync(join(project, "consumer.ts"), CONSUMER);
    const options = [
      "--strict",
      "--noEmit",
      "--target",
      "es2022",
      "--module",
      module,
      "--moduleResolution",
      resolution,
    ];
    expect(await run(project, join(REPOSITORY, "node_modules/.bin/tsc"), ...options, "consumer.ts")).toBe("");
  });

  it("runs Python, and without Monty says what to install while all else works", async () => {
    writeFileSync(join(project, "python.mjs"), PYTHON);
    const server = await Server.start();
    onTestFinished(() => server.stop());
    const lines = async () => (await run(project, process.execPath, "python.mjs", server.data)).trimEnd().split("\n");
    expect(await lines()).toEqual(["hello", "HELLO"]);

    rmSync(join(project, "node_modules/@pydantic"), { recursive: true });
    expect(await lines()).toEqual([
      "hello",
      expect.stringMatching(/^missing_dependency.*npm install @pydantic\/monty/),
    ]);
  });

  it("depends on exactly what it imports", () => {
    const installed = join(project, "node_modules/countersign");
    const read = (...path: string[]) => readFileSync(join(installed, ...path), "utf8");
    const code = readdirSync(join(installed, "dist/cli")).map((name) => read("dist/cli", name));
    code.push(read("dist/types/src/host/tool.d.ts"));
    const imported = [...code.join("\n").matchAll(/(?:^import .* from |^\} from |await import\()"([^.][^"]*)"/gm)].map(
      ([, path = ""]) => /^(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? path,
    );
    expect(new Set(imported.filter((name) => !isBuiltin(name)))).toEqual(
      new Set(Object.keys(JSON.parse(read("package.json")).dependencies)),
    );
  });
});

it("runs the demo after an install from its git URL", { timeout: INSTALL_TIMEOUT_MS }, async () => {
  const project = await installInEmptyFolder("git", `git+${pathToFileURL(REPOSITORY)}`);
  expect(await countersign(project, "demo")).toContain("already_consumed");
});
