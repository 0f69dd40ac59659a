/** What no SDK would send, and how the proxy ends. */
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { configurationOf, newTenant } from "./mcp-harness.ts";
import { RAW_SERVER, RAW_TOOLS } from "./mcp-server.ts";
import { serveFetch } from "./remote-server.ts";
import { eventually, killGroup, runCli, spawnCli } from "./server.ts";
import { url } from "./service.ts";

function startProxy(env) {
  const proxy = spawnCli(["mcp", "--prefix", "t.", "--", ...RAW_SERVER], { env });
  onTestFinished(() => killGroup(proxy));
  let stderr = "";
  proxy.stderr.on("data", (chunk) => {
    stderr += chunk;
  });
  const answers = createInterface(proxy.stdout)[Symbol.asyncIterator]();
  const answerTo = async (line) => {
    proxy.stdin.write(`${line}\n`);
    return (await answers.next()).value;
  };
  const exchange = async (line) => JSON.parse(await answerTo(line));
  const request = (method, params?) => exchange(JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }));
  return { proxy, answerTo, exchange, request, stderr: () => stderr };
}

const call = (args, id = '"id":1,') =>
  `{"jsonrpc":"2.0",${id}"method":"tools/call","params":{"name":"echo","arguments":${args}}}`;

/** An orphan stays a zombie where nothing reaps it, as in some containers. */
function isRunning(pid) {
  try {
    process.kill(pid, 0);
    return !existsSync("/proc") || !readFileSync(`/proc/${pid}/stat`, "utf8").includes(") Z ");
  } catch {
    return false;
  }
}

test("only an authorized call reaches the server, exactly, and nothing is left on exit", async () => {
  const { admin, env, host, outcomes } = await newTenant();
  await admin.publish(configurationOf(RAW_TOOLS));
  const { proxy, exchange, request, stderr } = startProxy(env);

  expect((await request("tools/list")).result.tools).toEqual(RAW_TOOLS);
  expect(await exchange(call('{"id":1,"id":2}'))).toMatchObject({ id: 1, result: { isError: true } });
  expect(await exchange(call('{"id":"one"}'))).toMatchObject({ id: 1, result: { isError: true } });
  for (const line of [call("{}", ""), `[${call("{}")}]`])
    expect(await exchange(line)).toMatchObject({ id: null, error: { code: -32600 } });
  await exchange('{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call"}');
  const exact = '{"id":9007199254740993}';
  const { result } = await exchange(call(`${exact},"Arguments":{"id":2}`));
  expect(result).toMatchObject({ lines: [expect.stringContaining(`"arguments":${exact}}`)], secrets: [] });

  const ask = (id, requestState?) => request("tools/call", { name: "ask", arguments: { id }, requestState });
  const { requestState } = (await ask(1)).result;
  const isRefused = { error: { code: -32602 } };
  expect(await ask(1, "another")).toMatchObject(isRefused);
  expect(await ask(2, requestState)).toMatchObject(isRefused);
  expect((await ask(1, requestState)).result.lines.at(-1)).toContain('"requestState":"mine"');
  expect(await ask(1, requestState)).toMatchObject(isRefused);

  expect(await request("tools/call", { name: "absent", task: {} })).toHaveProperty("error");
  expect(await request("tools/call", { name: "echo", task: {} })).toHaveProperty("result.task.taskId", "t1");
  await request("tasks/result", { taskId: "t1" });

  proxy.stdin.end();
  expect(await once(proxy, "close")).toEqual([0, null]);
  expect(isRunning(result.pid)).toBe(false);
  await expect(host.session(/Opened session (\S+)\./.exec(stderr())[1])).rejects.toThrow("closed");
  expect(stderr()).toContain("| Starting \\u001b[2J");
  expect(stderr()).not.toContain("\x1b");
  await eventually(async () =>
    expect(await outcomes()).toEqual(["t.echo succeeded", "t.ask succeeded", "t.echo failed"]),
  );
});

test("a call that the server timed out, and a task that was cancelled, have no outcome", async () => {
  const { admin, env, outcomes } = await newTenant();
  await admin.publish(configurationOf(RAW_TOOLS));
  const { request } = startProxy(env);

  expect(await request("tools/call", { name: "ask", arguments: { id: 408 } })).toHaveProperty("error.code", -32001);
  await request("tools/call", { name: "ask", task: {} });
  await request("tasks/cancel", { taskId: "t1" });
  expect(await request("tasks/result", { taskId: "t1" })).toHaveProperty("result.isError", true);

  await request("tools/call", { name: "echo" });
  await eventually(async () => expect(await outcomes()).toContain("t.echo succeeded"));
  expect(await outcomes()).toEqual(["t.echo succeeded"]);
});

test("what is past the limit is answered under its own id, and a result keeps its digits", async () => {
  const { admin, env, outcomes } = await newTenant();
  await admin.publish(configurationOf(RAW_TOOLS));
  const { answerTo, exchange } = startProxy(env);
  const saying = (words) => ({ isError: true, content: [{ type: "text", text: expect.stringContaining(words) }] });
  const long = `"${"x".repeat(2 ** 25)}"`;

  expect(await exchange(call('{"id":413}'))).toMatchObject({ id: 1, result: saying("The tool ran, but") });
  const idLast = `{"jsonrpc":"2.0","method":"tools/call","params":{"name":"echo","arguments":{"a":${long}}},"id":"z"}`;
  expect(await exchange(idLast)).toMatchObject({ id: "z", result: saying("limit of 33554432 bytes") });
  expect(await exchange(`{"jsonrpc":"2.0","id":2,"method":"ping","params":{"a":${long}}}`)).toMatchObject({
    id: 2,
    error: { code: -32600 },
  });
  expect(await answerTo(call('{"id":30}'))).toBe(`{"jsonrpc":"2.0", "id":1,"result":{"n":${"9".repeat(30)}}}`);
  await eventually(async () => expect(await outcomes()).toEqual(["t.echo succeeded", "t.echo succeeded"]));
});

test("a malformed request or answer is answered under its id, and a null is taken for absent", async () => {
  const { admin, env } = await newTenant();
  await admin.publish(configurationOf(RAW_TOOLS));
  const { exchange, request } = startProxy(env);
  expect(await request("tools/list", null)).toMatchObject({ id: 1, error: { code: -32600 } });
  expect(await exchange(call('{"id":500}'))).toMatchObject({ id: 1, error: { code: -32000 } });
  expect(await exchange(call('{"id":204}'))).toMatchObject({ id: 1, result: {} });
});

test("a call that waits for input does not go on once its tenant is frozen", async () => {
  const { admin, env } = await newTenant();
  await admin.publish(configurationOf(RAW_TOOLS));
  const { request } = startProxy(env);
  const { requestState } = (await request("tools/call", { name: "ask" })).result;
  await admin.setFrozen(true);
  const { result } = await request("tools/call", { name: "ask", requestState });
  expect(result).toMatchObject({ isError: true, content: [{ text: expect.stringContaining("(frozen)") }] });
});

test("a warm call waits for no list of the server's, and reads no registry", async () => {
  const { admin, env } = await newTenant();
  await admin.publish(configurationOf(RAW_TOOLS));
  const paths = [];
  const front = await serveFetch(async (request) => {
    const { pathname } = new URL(request.url);
    paths.push(pathname);
    const answer = await fetch(url + pathname, request);
    return Response.json(await answer.json(), { status: answer.status });
  });
  const { exchange } = startProxy({ ...env, COUNTERSIGN_URL: new URL(front.url).origin });

  await exchange(call('{"id":503}'));
  paths.length = 0;
  expect(await exchange(call('{"id":1}'))).toHaveProperty("result.lines.length", 2);
  expect(paths.filter((path) => path !== "/v1/releases/current")).toEqual(["/v1/authorize", "/v1/outcomes"]);
});

test("an outage is a tool error, and the server does not outlive a proxy that is killed", async () => {
  const broken = createServer(({ socket }) => socket.destroy()).listen(0, "127.0.0.1");
  onTestFinished(() => void broken.close());
  await once(broken, "listening");
  const COUNTERSIGN_URL = `http://127.0.0.1:${broken.address().port}`;
  const { proxy, exchange, request } = startProxy({ COUNTERSIGN_URL, COUNTERSIGN_KEY: "key" });

  const content = [{ text: expect.stringContaining("cannot be reached") }];
  expect(await exchange(call("{}"))).toMatchObject({ result: { isError: true, content } });
  expect(await request("tools/list")).toHaveProperty("error");
  const { lines, pid } = (await request("ping")).result;
  expect(lines).toEqual([]);

  proxy.kill("SIGKILL");
  await eventually(() => expect(isRunning(pid)).toBe(false));
});

test.concurrent.each([
  [["node"], "after --"],
  [["--mode", "lax", "--", "node"], "--mode"],
  [["--", "./no-such-program"], "There is no program"],
])("mcp %j is wrong use", async (args, cause) => {
  const env = { COUNTERSIGN_URL: url, COUNTERSIGN_KEY: "key" };
  expect(await runCli(["mcp", ...args], { env })).toEqual({
    code: 2,
    stdout: "",
    stderr: expect.stringContaining(cause),
  });
});
