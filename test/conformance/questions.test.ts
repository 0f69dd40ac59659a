/** How often the claude-code template asks about real coding calls. docs/claude-code.md gives these figures. */
import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { parseStored } from "../../src/lang/json/parse.ts";
import { Server } from "../e2e/server.ts";
import { EVERYTHING } from "../fixtures.ts";
import { shipped } from "../repository.ts";
import { dataPath } from "./data.ts";

let server;
beforeAll(async () => {
  server = await Server.start();
  await server.as("admin").publish(parse(shipped("examples/claude-code/countersign.yaml"), { merge: true }));
});
afterAll(() => server.stop());

/** Plays each conversation in a session of its own, and approves every question. Answers with each outcome's share. */
async function play(file, remembers) {
  const calls = readFileSync(dataPath("coding-calls", file), "utf8").trim().split("\n").map(parseStored);
  const [host, approver] = [server.as("host"), server.as("approver")];
  const counts = { allow: 0, confirm: 0, deny: 0 };

  const converse = async (id) => {
    const conversation = calls.filter(({ session }) => session === id);
    const session = await host.openSession({
      subject: { id: "ada" },
      intent: EVERYTHING,
      workspace: conversation[0].workspace,
    });
    for (const { tool, arguments: args, cwd } of conversation) {
      const authorize = () => session.authorize(tool, args, { cwd, consume: true });
      const { outcome, challenge } = await authorize();
      counts[outcome]++;
      if (!challenge) continue;
      const { digest, offers } = await approver.getChallenge(challenge.id);
      const { scope, ...similar } = offers.find((offer) => offer.scope === "similar") ?? {};
      const remember = remembers && scope ? { lifetime: "session", ...similar } : undefined;
      await approver.respond(challenge.id, { verdict: "approve", digest, remember });
      expect((await authorize()).outcome).toBe("allow");
    }
  };
  await Promise.all([...new Set(calls.map(({ session }) => session))].map(converse));
  console.info(file, remembers ? "remembering:" : "remembering nothing:", counts);
  return Object.fromEntries(Object.entries(counts).map(([outcome, count]) => [outcome, count / calls.length]));
}

test.for([
  ["mini-swe-agent.jsonl", false, 0.45],
  ["mini-swe-agent.jsonl", true, 0.15],
  ["claude-code.jsonl", false, 0.45],
  ["claude-code.jsonl", true, 0.1],
])(
  "of %s, remembering similar calls: %s, no more than %f ask",
  { timeout: 300_000 },
  async ([file, remembers, most]) => {
    const { confirm, deny } = await play(file, remembers);
    expect(confirm + deny).toBeLessThanOrEqual(most);
    expect(deny).toBeLessThan(0.01);
  },
);
