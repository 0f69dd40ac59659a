/** Logs as the service writes them, and as an operator who holds the key could. */
import { createPrivateKey, createPublicKey, sign } from "node:crypto";
import { verifyExport } from "../../../src/audit/index.ts";
import { statementBytes } from "../../../src/core/approval/statement.ts";
import { extendChain } from "../../../src/core/audit/chain.ts";
import { checkpointText, keyNameOf, originOf, signedNote, verifierKeyOf } from "../../../src/core/audit/checkpoint.ts";
import { leafOf, writeEntry } from "../../../src/core/audit/entry.ts";
import { consistencyProof, Frontier, inclusionProof, nodeHash } from "../../../src/core/audit/merkle.ts";
import { toBase64 } from "../../../src/core/base64.ts";
import { digestText } from "../../../src/core/digest.ts";

/** Two ledgers' chains. Of two shards, Ada's is in the first and Bob's in the second. */
export const ADA = `${"a".repeat(24)}-00000001`;
export const BOB = `${"b".repeat(24)}-00000001`;
export const TENANT = "tenant-00000001";

export function keyPair(seed, tenant = "acme") {
  const der = Buffer.concat([Buffer.from("302e020100300506032b657004220420", "hex"), Buffer.alloc(32, seed)]);
  const secret = createPrivateKey({ key: der, format: "der", type: "pkcs8" });
  const { x } = createPublicKey(secret).export({ format: "jwk" });
  const key = { name: keyNameOf(tenant), publicKey: Buffer.from(x, "base64url") };
  return { key, vkey: verifierKeyOf(key), public_key: x, sign: (bytes) => sign(null, Buffer.from(bytes), secret) };
}

export const KEY = keyPair(1);
export const GRACE = keyPair(9);

export const issued = (id) => ({ type: "authorization.issued", authorization_id: id });
export const consumed = (id) => ({ type: "authorization.consumed", authorization_id: id, receipt_id: `rcp_${id}` });

const CHALLENGE = `chl_${"a".repeat(24)}1`;

/** A challenge of Ada's ledger. */
export const opened = (digest = digestText("a challenge")) => ({
  type: "challenge.opened",
  challenge_id: CHALLENGE,
  digest,
});

export function approved(signer = GRACE, statement = {}) {
  const { digest } = opened();
  const bytes = statementBytes({ tenant: "acme", challenge: CHALLENGE, digest, verdict: "approve", ...statement });
  const signed = { signature: signer.sign(bytes).toString("base64url"), public_key: signer.public_key };
  return {
    type: "challenge.approved",
    challenge_id: CHALLENGE,
    approver: "grace",
    verdict: "approve",
    digest,
    ...signed,
  };
}

export class Log {
  /** Each event's canonical form. */
  lines = [];
  tails = new Map();
  now = Date.parse("2026-01-01T00:00:00Z");
  signers = [KEY];
  tenant = "acme";

  constructor(id = "0.0", opening = {}) {
    this.id = id;
    this.own({ type: "log.opened", shards: 1, ...opening });
  }

  add(chain, ...bodies) {
    for (const body of bodies) {
      const tail = this.tails.get(chain) ?? { chain, seq: 0, hash: null };
      const { link, line } = extendChain(tail, body, new Date(this.now).toISOString());
      this.tails.set(chain, link);
      this.lines.push(line);
    }
    return this;
  }

  own(body) {
    return this.add(`log-${this.id}`, body);
  }

  wait(seconds) {
    this.now += seconds * 1000;
    return this;
  }

  /** Records a fork, and goes on from an earlier link of the chain. */
  fork(link, stated = this.tails.get(link.chain)) {
    this.own({ type: "chain.forked", target: link.chain, tail: { seq: stated.seq, hash: stated.hash } });
    this.tails.set(link.chain, link);
    return this;
  }

  /** Adds events that the log then loses in a restore, and records the gap. */
  lose(chain, ...bodies) {
    const held = this.tails.get(chain) ?? { seq: 0, hash: null };
    this.add(chain, ...bodies).lines.splice(-bodies.length);
    return this.fork(this.tails.get(chain), held);
  }

  /** Leaves a chain for a new one, as an object does that learns of its restore. */
  restart(chain, { chain: target, seq, hash }) {
    return this.add(chain, { type: "chain.started", target, tail: { seq, hash } });
  }

  /** Seals the first part, and returns its successor. */
  seal(follows = {}) {
    this.own({ type: "log.sealed", target: "0.1" });
    const { size, root } = this.head();
    const next = new Log("0.1", { follows: { log: this.id, size, root: toBase64(root), ...follows } });
    next.tails = new Map([...this.tails, ...next.tails]);
    return next;
  }

  subtrees = (height, position) =>
    height === 0
      ? leafOf(digestText(this.lines[position]))
      : nodeHash(this.subtrees(height - 1, 2 * position), this.subtrees(height - 1, 2 * position + 1));

  head(size = this.lines.length) {
    return Frontier.of(this.subtrees, size).head;
  }

  note(size = this.lines.length) {
    const text = checkpointText(originOf(this.tenant, this.id), this.head(size));
    return signedNote(
      text,
      this.signers.map(({ key, sign }) => ({ key, signature: sign(text) })),
    );
  }

  /** The header, and then each entry: entry n is at n + 1. */
  exported() {
    const keys = this.signers.map(({ vkey }) => vkey);
    const header = {
      format: "countersign-audit-export",
      v: 1,
      tenant: this.tenant,
      log: this.id,
      checkpoint: this.note(),
      keys,
    };
    return [JSON.stringify(header), ...this.lines.map((line, index) => writeEntry(index, digestText(line), line))];
  }

  inclusion(index, size = this.lines.length) {
    const event = { log: this.id, index, hash: digestText(this.lines[index]), ...JSON.parse(this.lines[index]) };
    const hashes = inclusionProof(this.subtrees, index, size).map(toBase64);
    return { log: this.id, checkpoint: this.note(size), event, hashes };
  }

  consistency(from) {
    const hashes = consistencyProof(this.subtrees, from, this.lines.length).map(toBase64);
    return { log: this.id, checkpoint: this.note(), from, hashes };
  }
}

/** Nine entries: 0 opens, 1 registers Grace's key, 2 to 5 are Ada's, and 6 to 8 Bob's. */
export function story() {
  return new Log()
    .add(TENANT, { type: "key.created", approver: "grace", public_key: GRACE.public_key })
    .add(ADA, { ...opened(), subject: "adá 🙂\u2028" }, approved(), issued("a1"), consumed("a1"))
    .add(BOB, issued("b1"), consumed("b1"), { type: "call.outcome", outcome: "succeeded" });
}

export function fileOf(...parts) {
  return `${parts.flatMap((part) => (part instanceof Log ? part.exported() : part)).join("\n")}\n`;
}

/** Verifies a log, lines, or several of either in a row. */
export function verify(parts, options = {}) {
  return verifyExport([Buffer.from(fileOf(...[parts].flat()))], { keys: KEY.vkey, ...options });
}

export async function faultsOf(parts, options = {}) {
  const { ok, faults } = await verify(parts, options);
  return ok ? "ok" : faults.map(({ code, index }) => (index === undefined ? code : `${code} at ${index}`)).join(", ");
}
