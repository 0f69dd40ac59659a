/** Reads C2SP's verifier keys and signed checkpoints (see `core/audit/checkpoint.ts`), in any form that they are kept in. */
import { bytesToHex } from "@noble/hashes/utils.js";
import * as v from "valibot";
import { LogID, TreeHash } from "../../schemas/audit.ts";
import { TenantID } from "../../schemas/ids.ts";
import { keyIdOf, keyNameOf, type NoteKey, originOf, verifierKeyOf } from "../core/audit/checkpoint.ts";
import type { TreeHead } from "../core/audit/merkle.ts";
import { fromBase64, toBase64 } from "../core/base64.ts";
import { parseJson } from "../lang/json/parse.ts";
import { BOUNDS } from "./bounds.ts";
import { Halt } from "./faults.ts";
import { filledLines, isAttachment, isEntry, type Line } from "./lines.ts";

/** Verifier keys, as `countersign audit key` prints them, with or without `--json`. One text may hold several, each on a line. */
export type Keys = string | readonly string[];

/** A log's size and root hash at one moment. */
export interface Checkpoint {
  readonly tenant: string;
  readonly log: string;
  readonly size: number;
  /** In base64. */
  readonly root: string;
}

/** A checkpoint whose signatures have yet to be checked. */
export interface Note {
  readonly claim: Checkpoint;
  /** What is signed. */
  readonly text: string;
  readonly signatures: readonly NoteSignature[];
}

/** It is all text, which takes a fraction of the memory of byte arrays: thousands of notes may be held. */
interface NoteSignature {
  readonly name: string;
  /** In hex, as a verifier key shows it. */
  readonly keyId: string;
  /** The key's id and then the signature, in base64. */
  readonly encoded: string;
}

const PrintedKey = v.object({ key: v.string() });

const VERIFIER_KEY = /^([^\s+]+)\+[0-9a-f]{8}\+([A-Za-z0-9+/]{44})$/;
const SIGNATURE_LINE = /^— ([^\s+]+) ([A-Za-z0-9+/]{7,}={0,2})$/;
const SIZE = /^[1-9]\d{0,14}$/;
const KEY_ID_BYTES = 4;

export function readKeys(keys: Keys): NoteKey[] {
  const lines = [keys]
    .flat()
    .flatMap((text) => keyWithin(text) ?? filledLines(text).map((line) => keyWithin(line) ?? line));
  if (lines.length === 0) throw new Halt("invalid_key", "No verifier key was given.");
  return lines.map((line) => {
    const key = parseKey(line);
    if (key) return key;
    throw new Halt("invalid_key", "A verifier key is mistyped or cut short. One reads countersign/TENANT+ID+KEY.");
  });
}

function keyWithin(json: string): string | undefined {
  const parsed = parseJson(json.trim());
  return parsed.ok && v.is(PrintedKey, parsed.value) ? parsed.value.key : undefined;
}

export function parseKey(text: string): NoteKey | undefined {
  const [, name, encoded] = VERIFIER_KEY.exec(text) ?? [];
  if (!name || !encoded) return undefined;
  const key = { name, publicKey: fromBase64(encoded).subarray(1) };
  // Writing it again checks its id and its algorithm.
  return verifierKeyOf(key) === text ? key : undefined;
}

/** Blank lines and line endings do not count: the signed text is put together again from its three lines. */
export function readNote(note: string): Note {
  const [origin = "", size = "", root = "", ...signed] = filledLines(note);
  const [, tenant, log] = origin.split("/");
  if (!v.is(TenantID, tenant) || !v.is(LogID, log) || origin !== originOf(tenant, log)) {
    throw malformed("does not start with an origin, such as countersign/acme/0.0");
  }
  if (!SIZE.test(size)) throw malformed("has no size on its second line");
  if (!v.is(TreeHash, root) || !decode(root)) throw malformed("has no root hash on its third line");
  if (signed.length === 0) throw malformed("has no signature");
  if (signed.length > BOUNDS.note_signatures) throw malformed(`has more than ${BOUNDS.note_signatures} signatures`);

  const signatures = signed.map((line) => {
    const [, name, encoded = ""] = SIGNATURE_LINE.exec(line) ?? [];
    const bytes = decode(encoded);
    if (!name || !bytes) throw malformed("has a line that should be a signature: an em dash, a name, and base64");
    return { name, keyId: bytesToHex(bytes.subarray(0, KEY_ID_BYTES)), encoded };
  });
  return { claim: { tenant, log, size: Number(size), root }, text: `${origin}\n${size}\n${root}\n`, signatures };
}

/** Those of `keys` that signed a note. As signed notes ask, others' signatures are ignored and a wrong one is fatal. */
export async function signersOf({ claim, text, signatures }: Note, keys: readonly NoteKey[]): Promise<NoteKey[]> {
  const message = new TextEncoder().encode(text);
  const signers: NoteKey[] = [];
  // A key vouches only for its own tenant's logs.
  for (const key of keys.filter(({ name }) => name === keyNameOf(claim.tenant))) {
    const id = bytesToHex(keyIdOf(key));
    for (const { encoded } of signatures.filter(({ name, keyId }) => name === key.name && keyId === id)) {
      if (!(await isSignedBy(key.publicKey, fromBase64(encoded).subarray(KEY_ID_BYTES), message))) {
        throw new Halt("bad_signature", `${describe(claim)} is not what its key signed.`, { log: claim.log });
      }
      signers.push(key);
    }
  }
  return signers;
}

/** What a note states, provided that one of `keys` signed it. */
export async function openNote(note: Note, keys: readonly NoteKey[]): Promise<Checkpoint> {
  if ((await signersOf(note, keys)).length > 0) return note.claim;
  throw unknownSigner(note);
}

/** As `openNote`, for many notes: they are opened in turn, and each by the first key that signed it. */
export async function openNotes(notes: readonly Note[], keys: readonly NoteKey[]): Promise<Checkpoint[]> {
  const named = keys.map((key) => ({ key, id: bytesToHex(keyIdOf(key)) }));
  const checkpoints: Checkpoint[] = [];
  for (const note of notes) {
    const signer = named.find(({ key, id }) =>
      note.signatures.some(({ name, keyId }) => name === key.name && keyId === id),
    );
    checkpoints.push(await openNote(note, signer ? [signer.key] : []));
  }
  return checkpoints;
}

export function headOf({ size, root }: Checkpoint): TreeHead {
  return { size, root: fromBase64(root) };
}

function describe({ log, size }: Checkpoint): string {
  return `The checkpoint of log ${log} at size ${size}`;
}

/** Accepts only the one way to spell the bytes, and no more of them than any signature has. */
function decode(base64: string): Uint8Array | undefined {
  if (base64.length % 4 !== 0 || base64.length > 8192) return undefined;
  const bytes = fromBase64(base64);
  return toBase64(bytes) === base64 ? bytes : undefined;
}

function unknownSigner({ claim, signatures }: Note): Halt {
  const ids = signatures.map(({ keyId }) => keyId).join(", ");
  const message =
    `${describe(claim)} is signed by none of the given keys. It needs a key of ${keyNameOf(claim.tenant)}, and its ` +
    `signers' ids are ${ids}. If the key was rotated, give the one from the checkpoint's time.`;
  return new Halt("unknown_signer", message, { log: claim.log });
}

function malformed(words: string): Halt {
  return new Halt("invalid_checkpoint", `A checkpoint ${words}.`);
}

/** @throws if the platform's WebCrypto has no Ed25519, so that this is never mistaken for a forgery. */
export async function isSignedBy(publicKey: Uint8Array, signature: Uint8Array, message: Uint8Array): Promise<boolean> {
  if (signature.length !== 64) return false;
  try {
    const key = await crypto.subtle.importKey("raw", publicKey.slice(), "Ed25519", false, ["verify"]);
    return await crypto.subtle.verify("Ed25519", key, signature.slice(), message.slice());
  } catch (error) {
    // Some platforms refuse bytes that are no point of the curve, where others answer false.
    if (error instanceof Error && error.name === "DataError") return false;
    throw error;
  }
}

const Holder = v.object({ checkpoint: v.string() });

/** An export's header or a proof; a webhook's message; what `countersign audit checkpoint --json` prints. */
const Holders = v.union([Holder, v.object({ data: Holder }), v.object({ items: v.array(Holder) })]);

/** Reads one JSON document, or any run of notes and JSON lines. A text with no checkpoint is a fault, never a pass. */
export function readKept(text: string): Note[] {
  const reader = new KeptReader();
  for (const [at, line] of text.split(/\r\n?|\n/).entries()) reader.take({ line: at + 1, text: line });
  return reader.end();
}

/** Reads as `readKept` does, a line at a time. It holds only the notes, so the text may be an earlier export of any length. */
export class KeptReader {
  readonly #notes: Note[] = [];
  /** The lines of the note at hand. */
  #note: string[] = [];
  /** A first line that only begins a JSON document, and all that came after it. */
  #document: { readonly line: number; text: string } | undefined;

  take({ line, text: spaced }: Line): void {
    const text = spaced.trim();
    if (text === "" || isEntry(text) || isAttachment(text)) return;
    if (this.#document) {
      this.#document.text += `\n${text}`;
      if (this.#document.text.length > BOUNDS.message_length) throw notOneMessage(this.#document.line);
    } else if (!text.startsWith("{")) {
      this.#extendNote(text);
    } else if (!this.#unwrap({ line, text })) {
      if (this.#note.length > 0) throw notOneMessage(line);
      this.#document = { line, text };
    }
  }

  end(): Note[] {
    if (this.#document && !this.#unwrap(this.#document)) throw notOneMessage(this.#document.line);
    if (this.#note.length === 0)
      throw new Halt("invalid_checkpoint", "What should hold an earlier checkpoint is empty.");
    return [...this.#notes, readNote(this.#note.join("\n"))];
  }

  /** Takes the notes within a JSON document, and answers whether the text is one. */
  #unwrap({ line, text }: Line): boolean {
    const parsed = parseJson(text);
    if (!parsed.ok) return false;
    const { success, output } = v.safeParse(Holders, parsed.value);
    if (!success) throw new Halt("invalid_checkpoint", `The JSON on line ${line} holds no checkpoint.`);
    const holders = "items" in output ? output.items : ["data" in output ? output.data : output];
    for (const each of holders.flatMap(({ checkpoint }) => filledLines(checkpoint))) this.#extendNote(each);
    return true;
  }

  /** A note ends with its last signature. */
  #extendNote(text: string): void {
    if (this.#note.at(-1)?.startsWith("—") && !text.startsWith("—")) {
      this.#notes.push(readNote(this.#note.join("\n")));
      this.#note = [];
    }
    this.#note.push(text);
  }
}

function notOneMessage(line: number): Halt {
  const advice = "Keep one message a line: each as it was sent, and then a line break.";
  return new Halt("invalid_checkpoint", `Line ${line} is not one whole JSON message. ${advice}`);
}
