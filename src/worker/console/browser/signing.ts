/** An approver's Ed25519 key. It is made in this browser, kept in its IndexedDB, and cannot be read out of it. */
import { encode as base64url } from "jose/base64url";
import { type Statement, statementBytes } from "../../../core/approval/statement.ts";

const [DATABASE, STORE, NAME] = ["countersign", "keys", "signing"];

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

async function loadKey(): Promise<SigningKey | undefined> {
  return resultOf((await keyStore("readonly")).get(NAME));
}

async function makeKey(): Promise<void> {
  const pair = (await crypto.subtle.generateKey("Ed25519", false, ["sign"])) as CryptoKeyPair;
  const publicKey = base64url(new Uint8Array(await crypto.subtle.exportKey("raw", pair.publicKey)));
  // `add` fails if another tab has made one meanwhile, which may already be registered.
  await resultOf((await keyStore("readwrite")).add({ privateKey: pair.privateKey, publicKey }, NAME));
  void navigator.storage.persist();
}

function reveal(id: string, isShown = true): void {
  document.getElementById(id)?.toggleAttribute("hidden", !isShown);
}

export async function manageKey(card: HTMLElement): Promise<void> {
  async function show(): Promise<void> {
    const key = await loadKey();
    const isRegistered = key?.publicKey === card.dataset.signing;
    const code = Object.assign(document.createElement("code"), { textContent: key?.publicKey });
    if (key) document.getElementById("local-key")?.replaceChildren(code);
    reveal("make-key", !key);
    reveal("is-ready", isRegistered);
    reveal("to-register", key !== undefined && !isRegistered);
  }
  const fail = () => reveal("cannot-sign");
  document.getElementById("make-key")?.addEventListener("click", () => makeKey().then(show).catch(fail));
  await show().catch(fail);
}

export function signAnswers(form: HTMLFormElement): void {
  const { publicKey, ...about }: Omit<Statement, "verdict"> & { publicKey: string } = JSON.parse(
    form.dataset.signs ?? "",
  );
  const loading = loadKey().then(
    (key) => (key?.publicKey === publicKey ? key : undefined),
    () => undefined,
  );
  void loading.then((key) => reveal("cannot-sign", !key));

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const verdict = (event.submitter as HTMLButtonElement).value as Statement["verdict"];
    const key = await loading;
    // Without the key the answer goes unsigned, and the service says whether that will do.
    const signature =
      key &&
      (await crypto.subtle.sign("Ed25519", key.privateKey, new Uint8Array(statementBytes({ ...about, verdict }))));
    form.signature.value = signature ? base64url(new Uint8Array(signature)) : "";
    form.querySelector("input[name=verdict]")?.remove();
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "verdict", value: verdict }));
    form.submit();
  });
}
