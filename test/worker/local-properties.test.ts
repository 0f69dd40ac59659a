import fc from "fast-check";
import { expect, test } from "vitest";
import { Countersign } from "../../src/client/index.ts";
import { localReads } from "../../src/local/index.ts";
import * as random from "../random-policies.ts";
import { newTenant, ok } from "./harness.ts";

/** Most tools are reads, and in most policies no counter counts them. */
const configurations = fc
  .tuple(random.configuration, fc.boolean(), fc.nat(3))
  .map(([{ tools, policy }, observes, n]) => ({
    tools: tools.map((tool) => (tool.name === "web_wipe" ? { ...tool, effect: "read" } : tool)),
    policy: {
      ...policy,
      counters: policy.counters.map((counter) => (n > 0 ? { ...counter, tools: ["bank_pay"] } : counter)),
      observe: observes ? ["web_wipe"] : undefined,
      local: "*",
    },
  }));

test("a local read is decided as the service decides it, and whatever needs no state is one", async () => {
  const tenant = await newTenant(null, { lease: "5m" });
  const [disputes, reports, ran] = [[], [], []];
  const countersign = new Countersign({
    url: "https://countersign.test",
    key: tenant.keys.host,
    local: localReads({ onDispute: (dispute) => disputes.push(dispute) }),
    waitUntil: (report) => reports.push(report),
    async fetch(url, { method, body, headers }) {
      const { text, status } = await tenant.send(method, new URL(url).pathname, undefined, body, headers);
      return new Response(text, { status });
    },
  });
  let remote = 0;

  const agrees = async (configuration, claims, history, denies) => {
    await tenant.publish(configuration);
    const subject = { ...claims.subject, id: crypto.randomUUID() };
    const grant = { effect: "deny", tool: "bank_read", subject: subject.id, resources: { account: ["other/*"] } };
    if (denies) await ok(tenant.grant(grant));
    const session = await countersign.openSession({ ...claims, subject });
    const isStateless = !/"(counter|influence)":/.test(JSON.stringify(configuration.policy.rules));

    for (const { call } of history) {
      const { tool, arguments: args, facts } = call;
      const [dry, before] = [await session.evaluate(tool, args, { facts }), await session.state()];
      const { outcome, would, reasons, request_digest, decision_id, receipt } = await session.authorize(tool, args, {
        facts,
        consume: true,
      });
      const { influence } = await session.state();
      expect({ outcome, would, request_digest }).toEqual({
        outcome: dry.outcome,
        would: dry.would,
        request_digest: dry.request_digest,
      });

      const isCounted = configuration.policy.counters.some(
        ({ tools }) => tools === "*" || tools.some((name) => tool.startsWith(name.replace("*", ""))),
      );
      const bringsNothing = influence.length === before.influence.length;
      const couldBe =
        tool !== "bank_pay" &&
        outcome === "allow" &&
        !would &&
        !isCounted &&
        bringsNothing &&
        !(denies && tool === "bank_read");
      if (isStateless || !couldBe) expect(receipt?.local ?? false).toBe(couldBe);
      if (!receipt?.local) remote++;
      else {
        expect([reasons, receipt.resources]).toEqual([dry.reasons, dry.resources]);
        ran.push({
          session: session.id,
          decision_id,
          authorization_id: receipt.authorization_id,
          receipt_id: receipt.id,
        });
      }
    }
    await tenant.open({ subject });
  };
  const oneInFour = fc.nat(3).map((n) => n === 0);
  await fc.assert(fc.asyncProperty(configurations, random.sessionClaims, random.history, oneInFour, agrees), {
    seed: 19,
    numRuns: 60,
  });
  await Promise.all(reports);

  expect(disputes).toEqual([]);
  expect(Math.min(ran.length, remote)).toBeGreaterThan(30);
  const events = await tenant.events();
  const logged = events
    .filter(({ local }) => local)
    .map(({ session, decision_id }) => {
      const { authorization_id } = events.find(
        (each) => each.type === "authorization.issued" && each.decision_id === decision_id,
      );
      const { receipt_id } = events.find((each) => each.receipt_id && each.authorization_id === authorization_id);
      return { session, decision_id, authorization_id, receipt_id };
    });
  expect(new Set(logged)).toEqual(new Set(ran));
});
