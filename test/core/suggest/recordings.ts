/** Small configurations and recordings for `suggest`. */
import type { Configuration } from "../../../schemas/configuration.ts";
import type { JsonObject } from "../../../schemas/json.ts";
import type { PolicyRule } from "../../../schemas/policy.ts";
import { type PastCall, Player } from "../../../src/core/player.ts";
import type { Rehearsed } from "../../../src/core/rehearsal.ts";
import { checkConfiguration } from "../../../src/core/release/configuration.ts";
import { suggest } from "../../../src/core/suggest/suggest.ts";
import { Survey, type SurveyOptions } from "../../../src/core/suggest/survey.ts";

const text = { type: "string" };
const tool = (name: string, properties: JsonObject, required: string[], more: object = {}) => ({
  name,
  inputSchema: { type: "object", properties, required },
  capabilities: ["data.write"],
  effect: "write" as const,
  ...more,
});

export const TOOLS: Configuration["tools"] = [
  tool("sh", { command: text }, ["command"], { resources: [{ kind: "command", from: "/command", analyze: true }] }),
  tool("plain_sh", { command: text }, ["command"], { resources: [{ kind: "command", from: "/command" }] }),
  tool("read", { path: text }, ["path"], {
    effect: "read",
    resources: [{ kind: "path", from: "/path", access: "read" }],
  }),
  tool("write", { path: text }, ["path"], { resources: [{ kind: "path", from: "/path", access: "write" }] }),
  tool("fetch", { url: text }, ["url"], { resources: [{ kind: "url", from: "/url" }] }),
  tool("mail", { to: text, body: text }, ["to"], { resources: [{ kind: "email", from: "/to" }] }),
  tool(
    "pay",
    { amount: { type: "number" }, currency: { enum: ["EUR", "USD", "BTC"] }, urgent: { type: "boolean" }, pin: text },
    ["amount", "currency"],
    { secret: ["/pin"] },
  ),
  tool("wipe", {}, [], { effect: "destructive" }),
];

export const ALLOW: PolicyRule = { id: "all", effect: "allow", tools: "*" };

export function configured(rules: readonly PolicyRule[], more: object = {}) {
  const configuration = { tools: TOOLS, policy: { rules: [...rules], ...more } };
  const checked = checkConfiguration(configuration);
  if (!checked.ok) throw new Error(JSON.stringify(checked.errors));
  return { configuration, draft: checked.draft };
}

/** A call in a numbered session. It was approved, unless it says otherwise. */
export type Line = readonly [session: number, tool: string, args: JsonObject, answer?: PastCall["answer"] | "none"];

export function recording(lines: readonly Line[]): PastCall[] {
  const sessions = new Map<number, PastCall["session"]>();
  return lines.map(([number, name, args, answer = "approved"]) => {
    const session = sessions.get(number) ?? { claims: { workspace: { root: "/work" } } };
    sessions.set(number, session);
    const call = { tool: name, arguments: args };
    return {
      session,
      call,
      influence: [],
      now: 0,
      outcome: "succeeded",
      answer: answer === "none" ? undefined : answer,
    };
  });
}

export function suggested(
  rules: readonly PolicyRule[],
  lines: readonly Line[],
  options?: SurveyOptions,
  more?: object,
) {
  const { configuration, draft } = configured(rules, more);
  const survey = new Survey(configuration, draft, options);
  for (const past of recording(lines)) survey.add(past);
  return suggest(survey);
}

/** Decides each call in a session of its own. */
export function decider(rules: readonly PolicyRule[]) {
  const player = new Player(configured(rules).draft);
  const decided = new Map<string, Rehearsed>();
  return (name: string, args: JsonObject) => {
    const key = JSON.stringify([name, args]);
    const decision = decided.get(key) ?? player.play(recording([[0, name, args]])[0] as PastCall);
    decided.set(key, decision);
    return decision;
  };
}
