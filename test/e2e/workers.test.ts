import { Miniflare } from "miniflare";
import { expect, onTestFinished, test } from "vitest";
import { Countersign } from "../../src/client/index.ts";
import { EVERYTHING, payments } from "../fixtures.ts";
import { blocksOf } from "../repository.ts";
import { bundledWorker } from "./bundled-worker.ts";

const [calling, mounting] = blocksOf("docs/web-app.md", "js", "A backend on Workers");
const secrets = { ROOT_KEY: "r".repeat(32), MASTER_SECRET: "m".repeat(32) };

test("the manual's Worker mounts the service, and its other Worker calls that over a binding", async () => {
  const classes = { TENANT: "Tenant", LEDGER: "Ledger", INBOX: "Inbox", AUDIT_LOG: "AuditLog" };
  const durableObjects = Object.fromEntries(
    Object.entries(classes).map(([name, className]) => [name, { className, useSQLite: true }]),
  );
  const bindings = { ...secrets, LOOPBACK_WEBHOOKS: true };
  const service = await bundledWorker("countersign", mounting, {
    durableObjects,
    kvNamespaces: ["SNAPSHOTS"],
    bindings,
  });
  // The key does not exist until the service runs, so it comes with the request.
  const withKey = `${calling.replace("example.com", "example.com/countersign").replace("export default", "const app =")}
    export default { fetch: (request, env) => app.fetch(request, { ...env, COUNTERSIGN_KEY: request.headers.get("key") }) };`;
  const caller = await bundledWorker("caller", withKey, { serviceBindings: { COUNTERSIGN: "countersign" } });
  const runtime = new Miniflare({ workers: [service, caller], cf: false });
  onTestFinished(() => runtime.dispose());

  const { origin } = await runtime.ready;
  const url = `${origin}/countersign`;
  const admin = new Countersign({
    url,
    key: (await new Countersign({ url, key: secrets.ROOT_KEY }).createTenant({ id: "acme" })).admin_key,
  });
  await admin.publish(payments());
  const { key } = await admin.createKey({ name: "app", roles: ["host", "executor"] });
  expect(await (await fetch(origin)).text()).toBe("Your own application");

  const session = await new Countersign({ url, key }).openSession({ subject: { id: "ada" }, intent: EVERYTHING });
  const { challenge } = await session.authorize("payments.transfer", { to: "a", amount: 500 });
  const { callback_url } = await admin.createWebhook({ kind: "standard", url: `${origin}/hook` });
  const { policy_decision_point } = await (await fetch(`${url}/.well-known/authzen-configuration`)).json();
  const { servers } = await (await fetch(`${url}/openapi.json`)).json();
  expect([challenge.url, callback_url].map((link) => link.startsWith(`${url}/`))).toEqual([true, true]);
  expect([policy_decision_point, servers]).toEqual([url, [{ url }]]);

  const body = '{"to":"a","amount":5}';
  const answer = await (await runtime.getWorker("caller")).fetch("https://caller.test", {
    method: "POST",
    headers: { key },
    body,
  });
  expect(await answer.text()).toBe(body);
});
