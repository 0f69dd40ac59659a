import { createHash, createHmac, createPublicKey, hkdfSync, verify } from "node:crypto";
import { readFileSync } from "node:fs";
import { ed25519 } from "@noble/curves/ed25519.js";
import { expect, test } from "vitest";
import { openChallenge, restoreChallenge } from "../../src/core/approval/challenge.ts";
import { editDigest, statementBytes } from "../../src/core/approval/statement.ts";
import { extendChain } from "../../src/core/audit/chain.ts";
import { originOf } from "../../src/core/audit/checkpoint.ts";
import { leafOf } from "../../src/core/audit/entry.ts";
import { issueAuthorization } from "../../src/core/authorization/issue.ts";
import { toBase64 } from "../../src/core/base64.ts";
import { signAuthorization } from "../../src/worker/credentials/authorization-token.ts";
import { mintKey } from "../../src/worker/credentials/bearer.ts";
import { Keyring } from "../../src/worker/credentials/keyring.ts";
import { court, NOW } from "./court.ts";

// Each vector in the manual must be what the product makes, and what Node's own crypto makes by the manual's words.
const manual = readFileSync(new URL("../../docs/formats.md", import.meta.url), "utf8");
const vector = (name) => new RegExp(`^${name} +(.+)$`, "m").exec(manual)[1];
const sha256 = (text) => createHash("sha256").update(text).digest("base64url");
const derived = (purpose) =>
  Buffer.from(hkdfSync("sha256", vector("master secret"), "countersign/v1", `acme/${purpose}/1`, 32));
const mac = (purpose, text) => createHmac("sha256", derived(purpose)).update(text);

const keyring = new Keyring(vector("master secret"), "acme");
const { boundary, assess, decide } = court({
  tools: [{ name: "pay", inputSchema: { type: "object" }, capabilities: ["data.write"], effect: "destructive" }],
  policy: { rules: [{ id: "all", effect: "allow", tools: "*" }] },
});
const call = { tool: "pay", arguments_json: '{"to": "é", "amount": 2.0}' };
const { request } = assess(call);
const opening = { id: "chl_1", tenant: "acme", nonce: "00ff", now: NOW };
const { challenge } = openChallenge(boundary, decide(call), opening);

test.each([
  ["definition", request.tool.definition.digest],
  ["request", request.digest],
  ["challenge", challenge.digest],
  ["edit", editDigest(opening.nonce, { to: "é", amount: 1 })],
  [
    "event",
    extendChain({ chain: "tenant-0", seq: 0, hash: null }, { type: "tenant.created" }, "2026-01-01T00:00:00.000Z").link
      .hash,
  ],
])("the %s digest", (name, made) => {
  expect([made, sha256(vector(`${name} text`))]).toEqual(Array(2).fill(vector(`${name} digest`)));
});

test("the approval statement", () => {
  const bytes = statementBytes({ tenant: "acme", challenge: "chl_1", digest: challenge.digest, verdict: "approve" });
  expect(Buffer.from(bytes).toString()).toBe(`countersign-approval-v1\n${vector("statement text")}`);
  const signature = Buffer.from(ed25519.sign(bytes, Buffer.from(vector("approver secret"), "base64url")));
  expect(signature.toString("base64url")).toBe(vector("approver signature"));
  const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x: vector("approver public") } });
  expect(verify(null, bytes, key, signature)).toBe(true);
});

test("the statement of an edit", () => {
  const about = { tenant: "acme", challenge: "chl_1", digest: challenge.digest };
  const bytes = statementBytes({ ...about, verdict: "approve", edit: vector("edit digest") });
  expect(Buffer.from(bytes).toString()).toBe(`countersign-approval-v1\n${vector("edit statement")}`);
});

test("the checkpoint", async () => {
  const note = /```note\n(.*?)```/s.exec(manual)[1];
  const root = createHash("sha256")
    .update(`\0${vector("event digest")}`)
    .digest("base64");
  expect(toBase64(leafOf(vector("event digest")))).toBe(root);
  expect((await keyring.checkpointSigner(1)).sign({ origin: originOf("acme", "0.0"), size: 1, root })).toBe(note);
  expect((await keyring.checkpointSigner(1)).verifierKeys).toEqual([vector("verifier key")]);

  const [text, signatureLine] = note.split(/(?<=\n)\n/);
  const signed = Buffer.from(signatureLine.split(" ")[2], "base64");
  const x = Buffer.from(ed25519.getPublicKey(derived("checkpoint")));
  const id = createHash("sha256").update("countersign/acme\n\x01").update(x).digest().subarray(0, 4);
  const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x: x.toString("base64url") } });
  expect([signed.subarray(0, 4), verify(null, Buffer.from(text), key, signed.subarray(4))]).toEqual([id, true]);
});

test("the keyed hashes", () => {
  expect([keyring.addressOf("ada"), mac("address", "ada").digest("hex").slice(0, 24)]).toEqual(
    Array(2).fill(vector("address")),
  );
  expect([keyring.commitment(request.digest), mac("commitment", request.digest).digest("base64url")]).toEqual(
    Array(2).fill(vector("commitment")),
  );
  const text = "cs1k.acme.key_1-7";
  expect([mintKey(keyring, "key_1", 7), `${text}.${mac("credential", text).digest("base64url")}`]).toEqual(
    Array(2).fill(vector("api key")),
  );
});

test("the authorization token", async () => {
  const approval = restoreChallenge(boundary, { ...challenge, status: "approved" });
  const authorization = issueAuthorization(boundary, decide(call), {
    id: "aut_1",
    issuedAt: NOW,
    challenge: approval,
  });
  const token = await signAuthorization(
    { head: { tenant: "acme", signing: { generation: 1 } }, keyring },
    authorization,
    ["key_1"],
  );

  const signed = ["token header", "token payload"]
    .map((part) => Buffer.from(vector(part)).toString("base64url"))
    .join(".");
  expect(token).toBe(`${signed}.${vector("token signature")}`);
  const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x: vector("public key") } });
  expect(verify(null, Buffer.from(signed), key, Buffer.from(vector("token signature"), "base64url"))).toBe(true);
});
