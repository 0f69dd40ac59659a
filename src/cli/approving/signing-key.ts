import { readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { ed25519 } from "@noble/curves/ed25519.js";
import { type Statement, statementBytes } from "../../core/approval/statement.ts";
import { Failure, failedWith } from "../command.ts";

/** An Ed25519 secret in PKCS #8 is this, and then its 32 bytes (RFC 8410). */
const PKCS8_PREFIX = Buffer.from("302e020100300506032b657004220420", "hex");
const PEM = /^-----BEGIN PRIVATE KEY-----\s+([A-Za-z0-9+/]{64})\s+-----END PRIVATE KEY-----$/;

/** An approver's Ed25519 key pair. Its file is the PEM that OpenSSL writes, and the secret goes nowhere else. */
export class SigningKey {
  readonly #secret: Uint8Array;

  private constructor(secret: Uint8Array) {
    this.#secret = secret;
  }

  static generate(): SigningKey {
    return new SigningKey(ed25519.utils.randomSecretKey());
  }

  static read(file: string): SigningKey {
    const der = Buffer.from(PEM.exec(readFileSync(file, "utf8").trim())?.[1] ?? "", "base64");
    if (der.subarray(0, PKCS8_PREFIX.length).equals(PKCS8_PREFIX))
      return new SigningKey(der.subarray(PKCS8_PREFIX.length));
    throw new Failure("invalid_signing_key", `${file} is not an Ed25519 key such as \`countersign keys pair\` writes.`);
  }

  get publicKey(): string {
    return Buffer.from(ed25519.getPublicKey(this.#secret)).toString("base64url");
  }

  /** Writes the secret to a new file that only its owner can read, and returns the file's full path. */
  save(file: string): string {
    const body = Buffer.concat([PKCS8_PREFIX, this.#secret]).toString("base64");
    const pem = `-----BEGIN PRIVATE KEY-----\n${body}\n-----END PRIVATE KEY-----\n`;
    try {
      writeFileSync(file, pem, { flag: "wx", mode: 0o600 });
    } catch (error) {
      if (!failedWith(error, "EEXIST")) throw error;
      throw new Failure("file_exists", `${file} exists, and a signing key never overwrites a file. Name another.`);
    }
    return resolve(file);
  }

  sign(statement: Statement): string {
    return Buffer.from(ed25519.sign(statementBytes(statement), this.#secret)).toString("base64url");
  }
}
