import { expect, test } from "vitest";
import { readCall, writeCall } from "../../durable-objects/ledger/call-rows.ts";

const place = { subject: "ada", address: "a".repeat(24), key: "b".repeat(20) + "c".repeat(24) };

test("a call's row has a fixed order of fields, and reads back as it was", () => {
  const call = {
    key: place.key,
    fingerprint: "fingerprint",
    callId: "callId",
    commitment: "commitment",
    release: 3,
    authorization: {
      v: 1,
      id: `aut_${place.address}${place.key}0123456789ab`,
      assessment: `dec_${place.address}${"d".repeat(20)}`,
      call: {
        subject: "ada",
        session: `ses_${place.address}${"b".repeat(20)}`,
        intentGeneration: 4,
        tool: "tool",
        toolVersion: 5,
        definition: "definition",
        requestDigest: "request",
        policy: "policy",
        capabilities: ["fs.read"],
        resources: [{ kind: "path" }],
        cwd: "/cwd",
        workspace: { root: "/" },
        delegation: "delegation",
        parent: "parent",
      },
      reasons: [{ code: "approved", message: "", rule: "rule" }],
      labels: ["private"],
      issuedAt: 6,
      expiresAt: 7,
      met: "met",
      challenge: "challenge",
      grants: ["grant"],
    },
    consumed: { at: 8, audit: { chain: "audit", seq: 9, hash: "hash" }, attempt: "attempt" },
    outcome: "failed",
    chain: "chain",
    held: ["held"],
    onSuccess: ["onSuccess"],
    depth: 0,
    request: { tool: "tool", digest: "digest" },
    voided: { refused: "revoked" },
  };
  const row =
    '["","fingerprint","callId","commitment",3,[1,"0123456789ab","dddddddddddddddddddd",["","",4,"tool",5,"definition",' +
    '"request","policy",["fs.read"],[{"kind":"path"}],"/cwd",{"root":"/"},"delegation","parent"],[["approved","","rule"]],' +
    '["private"],6,7,"met","challenge","grant"],[8,["audit",9,"hash"],"attempt"],"failed","chain",["held"],["onSuccess"],0,' +
    '{"tool":"tool","digest":"digest"},{"refused":"revoked"}]';
  expect(writeCall(call)).toBe(row);
  expect(readCall(row, place)).toStrictEqual(call);
});

test("values that a later version added are passed over", () => {
  const row = JSON.stringify([
    "",
    "f",
    null,
    null,
    null,
    null,
    [8, ["c", 9, "h", "later"], null, "later"],
    ...Array(7).fill(null),
    null,
    "later",
  ]);
  expect(readCall(row, place)).toStrictEqual({
    key: place.key,
    fingerprint: "f",
    consumed: { at: 8, audit: { chain: "c", seq: 9, hash: "h" } },
  });
});

test("a field that is absent stays absent", () => {
  const call = { key: place.key, fingerprint: "f", depth: 2 };
  expect(readCall(writeCall({ ...call, callId: undefined }), place)).toStrictEqual(call);
});
