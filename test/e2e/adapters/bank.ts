import { Countersign } from "countersign";
import { expect, onTestFinished } from "vitest";
import { EVERYTHING } from "../../fixtures.ts";
import { emptyTenant } from "../../tenant.ts";
import { url } from "../service.ts";
import { schema } from "./frameworks.mjs";

const RULES = [
  { id: "all", effect: "allow", tools: "*" },
  { id: "large", effect: "confirm", tools: "*", when: { expr: "args.amount > 100" } },
  { id: "cap", effect: "deny", tools: "*", when: { expr: "args.amount > 10000" }, message: "Send at most 10,000." },
];

export const TERMS = { capabilities: ["data.write"], effect: "write" };
export const amounts = ({ ran }) => ran.map(({ amount }) => amount);
export const saying = (text) => expect.stringContaining(text);
export const transfer = (amount, id = `call_${amount}`, more = {}) => ({ id, args: { to: "acct_1", amount, ...more } });

/**
 * A tenant that has published the tool as the framework's adapter defines it, and a session there. `ran` is what the tool
 * was given, `receipts` and `outcomes` are what crossed the wire, and `link` can be cut or given another key.
 */
export async function newBank(
  framework,
  { rules = [], policy = {}, terms = {}, execute = () => "sent", connection = {}, unchecked = 0, ...spec } = {},
) {
  const { admin, as, hostKey: key, overseer: approver, answer: respond } = await emptyTenant();

  const [ran, outcomes, receipts, challenges, errors] = [[], [], [], [], []];
  const link = { down: false, downFor: undefined, key };
  const watching = async (address, init) => {
    if (link.down || (link.downFor && address.includes(link.downFor))) throw new TypeError("fetch failed");
    const headers = new Headers(init.headers);
    headers.set("authorization", `Bearer ${link.key}`);
    const response = await fetch(address, { ...init, headers });
    const answer = await response.clone().json();
    const decisions = address.includes("/authorize") ? (answer.decisions ?? [answer]) : [];
    receipts.push(...decisions.flatMap(({ receipt }) => receipt ?? []));
    if (address.endsWith("/outcomes")) outcomes.push(JSON.parse(init.body).status);
    return response;
  };
  const recording = (input) => {
    ran.push(input);
    return execute(input);
  };

  const tool = framework.tool({ schema, execute: recording, ...spec });
  const guarded = framework.guard({ tool }, { tool: { ...TERMS, ...terms } });
  await admin.publish({ tools: await guarded.definitions(), policy: { rules: [...RULES, ...rules], ...policy } });
  // The built client, whose errors are the ones that the built adapters know.
  const host = new Countersign({ url, key, fetch: watching, retries: 0, ...connection });
  const session = await host.openSession({ subject: { id: "ada" }, intent: EVERYTHING });
  const tools = ({ session: acting = session, ...options } = {}) =>
    guarded.tools(acting, {
      onChallenge: (call) => challenges.push(call),
      onError: ({ code }) => errors.push(code),
      ...options,
    });
  const answer = ({ challenge }, verdict?, message?) => respond(challenge, verdict, message);
  const sayYes = async (client, { challenge: { id } }, changes, more = {}) => {
    const { digest, arguments: args } = await approver.getChallenge(id);
    return client.respond(id, { verdict: "approve", digest, arguments: changes && { ...args, ...changes }, ...more });
  };
  const edit = (call, changes) => sayYes(approver, call, changes);
  const relay = async (call, person, changes?, message?) => {
    const { key } = await admin.createKey({ name: "relay", roles: ["relay"], groups: ["managers"] });
    return sayYes(as(key), call, changes, { approver: person, message });
  };

  // Every run gets tools of its own, as each request to an application would.
  const start = (calls, options) => framework.start(tools(options), [calls]);
  const resume = ({ state }, reply = { approved: true }) => framework.resume(tools(), state, reply);

  onTestFinished(() => expect(ran.length, "runs, against receipts").toBeLessThanOrEqual(receipts.length + unchecked));
  const record = { ran, outcomes, receipts, challenges, errors };
  return { ...record, start, resume, url, key, link, admin, approver, session, guarded, tools, answer, edit, relay };
}
