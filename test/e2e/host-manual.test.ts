import { execFile } from "node:child_process";
import { symlinkSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { Countersign } from "../../src/client/index.ts";
import { blocksOf, REPOSITORY } from "../repository.ts";
import { temporaryProject } from "./server.ts";
import { rootKey, url } from "./service.ts";

const USING_THE_REST = `
  import { Denied } from "countersign";
  const notify = defineTool({
    name: "notify", input: z.object({}), capabilities: ["mail.send"], effect: "write",
    run: (_, { use }) => use(mail).send("ada@example.com", "sent"),
  });
  const policies = [workspaceFiles(), noLeaks, anyMail];
  const more = new ToolHost({ session, root, backends: { fs: nodeFs() }, domains: [mail.on(printer)], policies });
  await new Countersign({ url, key: ADMIN_KEY }).publish({
    capabilities: ["mail.send"],
    tools: more.register(countLines).register(notify).definitions,
    policy: { rules: [{ id: "all", effect: "allow", tools: "*" }] },
  });
  console.log((await more.invoke(countLines, { path: "notes.txt" })).output);
  await more.invoke("notify", {});
  await more.invoke("notify", { extra: 1 }, { version: 9 }).catch((error) => console.log(error instanceof Denied));`;

test("the code on the host's page runs on the built package, and prints what the page says", async () => {
  const folder = temporaryProject();
  symlinkSync(`${REPOSITORY}node_modules/zod`, `${folder}/node_modules/zod`);
  writeFileSync(`${folder}/page.mjs`, blocksOf("docs/host.md", "js").join("") + USING_THE_REST);

  const { admin_key } = await new Countersign({ url, key: rootKey }).createTenant({ id: "host-manual" });
  const { key } = await new Countersign({ url, key: admin_key }).createKey({ name: "a", roles: ["host", "executor"] });
  const env = { COUNTERSIGN_URL: url, ADMIN_KEY: admin_key, HOST_KEY: key };
  const { stdout } = await promisify(execFile)(process.execPath, ["page.mjs"], { cwd: folder, env });
  expect(stdout).toBe(
    "[ 'hello', 'hello' ]\nfs.read was denied. The path leads outside the workspace.\n1\nsent\ntrue\n",
  );
});
