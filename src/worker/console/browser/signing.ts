/** An approver's Ed25519 key. It is made in this browser, kept in its IndexedDB, and cannot be read out of it. */
import { encode as base64url } from "jose/base64url";
import { type Statement, statementBytes } from "../../../core/approval/statement.ts";
import { editDigestOf } from "./editing.ts";
import { assertWith } from "./passkeys.ts";

const [DATABASE, STORE] = ["countersign", "keys"];

interface SigningKey {
  readonly privateKey: CryptoKey;
  readonly publicKey: string;
}

function resultOf<T>(request: IDBRequest<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

async function keyStore(mode: IDBTransactionMode): Promise<IDBObjectStore> {
  const opening = indexedDB.open(DATABASE, 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
  return (await resultOf(opening)).transaction(STORE, mode).objectStore(STORE);
}

/** Several people may share a browser. A key is someone's if it is registered for them, or else if they made it. */
async function loadKey(registered: string, person?: string): Promise<SigningKey | undefined> {
  const all: SigningKey[] = await resultOf((await keyStore("readonly")).getAll());
  const key = all.find(({ publicKey }) => publicKey === registered);
  return key || person === undefined ? key : resultOf((await keyStore("readonly")).get(person));
}

async function makeKey(person: string): Promise<void> {
  const pair = (await crypto.subtle.generateKey("Ed25519", false, ["sign"])) as CryptoKeyPair;
  const publicKey = base64url(new Uint8Array(await crypto.subtle.exportKey("raw", pair.publicKey)));
  // `add` fails if another tab has made one meanwhile, which may already be registered.
  await resultOf((await keyStore("readwrite")).add({ privateKey: pair.privateKey, publicKey }, person));
  void navigator.storage.persist();
}

function reveal(id: string, isShown = true): void {
  document.getElementById(id)?.toggleAttribute("hidden", !isShown);
}

export async function manageKey(card: HTMLElement): Promise<void> {
  const { signing: registered = "", person = "" } = card.dataset;
  async function show(): Promise<void> {
    const key = await loadKey(registered, person);
    const isRegistered = key?.publicKey === registered;
    const code = Object.assign(document.createElement("code"), { textContent: key?.publicKey });
    if (key) document.getElementById("local-key")?.replaceChildren(code);
    reveal("make-key", !key);
    reveal("is-ready", isRegistered);
    reveal("to-register", key !== undefined && !isRegistered);
  }
  const fail = () => reveal("cannot-sign");
  document.getElementById("make-key")?.addEventListener("click", () => makeKey(person).then(show).catch(fail));
  await show().catch(fail);
}

/** The statement's own fields, and either the key that is registered or the passkeys that are enrolled. */
type Signing = Omit<Statement, "verdict"> & { publicKey?: string; passkeys?: string[] };

export function signAnswers(form: HTMLFormElement): void {
  const { publicKey, passkeys = [], ...about }: Signing = JSON.parse(form.dataset.signs ?? "");
  const loading = publicKey === undefined ? undefined : loadKey(publicKey).catch(() => undefined);
  void loading?.then((key) => reveal("cannot-sign", !key));

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const verdict = (event.submitter as HTMLButtonElement).value as Statement["verdict"];
    const statement = { ...about, verdict, edit: verdict === "approve" ? await editDigestOf(form) : undefined };
    if (loading) {
      const key = await loading;
      // Without the key the answer goes unsigned, and the service says whether that will do.
      const signature =
        key && (await crypto.subtle.sign("Ed25519", key.privateKey, new Uint8Array(statementBytes(statement))));
      form.signature.value = signature ? base64url(new Uint8Array(signature)) : "";
    } else {
      const assertion = await assertWith(passkeys, statement).catch(() => undefined);
      if (!assertion) return reveal("not-signed");
      form.passkey.value = JSON.stringify(assertion);
    }
    form.querySelector("input[name=verdict]")?.remove();
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "verdict", value: verdict }));
    form.submit();
  });
}
