import { History } from "../history.ts";
import { Random } from "../random.ts";
import { RUNTIMES } from "./alarm.ts";
import { Clock } from "./clock.ts";
import { DurableObject } from "./durable-object.ts";
import { globalsOf } from "./globals.ts";
import { Network } from "./network.ts";

export const ROOT_KEY = "root-key-of-the-simulation-0123456789";
const MASTER_SECRET = "master-secret-of-the-simulation-0123456789";
export const ORIGIN = "https://countersign.test";
const ISOLATES = 3;
const NEVER = new Promise(() => {});

/** One deployment: the Worker's isolates, its objects and KV, on one clock and one network. */
export class World {
  readonly clock = new Clock();
  readonly history = new History(this.clock);
  readonly network = new Network(this);
  readonly objects = new Map<string, DurableObject>();
  readonly kv = new Map<string, string>();
  readonly random: Random;
  readonly runtime;
  readonly product;
  /** While this is set, no object can commit. */
  diskIsFull = false;
  auditDelaySeconds = 0;
  /** Hears of each answer as it leaves the Worker. */
  onAnswer: ((answer) => void) | undefined;
  readonly #isolates;

  constructor(product, seed: number) {
    this.random = new Random(seed);
    this.runtime = RUNTIMES[this.random.pick(Object.keys(RUNTIMES))];
    this.product = product;
    Object.assign(product.host, globalsOf(this));
    this.#isolates = Array.from({ length: ISOLATES }, () => product.createApp());
  }

  /**
   * A client's request. The client gets the body of a success, or else nothing. The history gets every answer, heard or
   * not, with the `step` that asked for it.
   */
  async request(step, bearer: string, route: string, body?: object, headers = {}) {
    const sent = { Authorization: `Bearer ${bearer}`, ...headers };
    const answer = await this.#send(step, route, body && JSON.stringify(body), sent).catch(() => undefined);
    return answer?.status < 300 ? answer.body : undefined;
  }

  /** A `fetch` for the product's own client. `stepOf` says what each of its requests is, for the history. */
  fetchFor(stepOf) {
    return (url, { method, body, headers, signal }) =>
      new Promise((resolve, reject) => {
        signal?.addEventListener("abort", () => reject(signal.reason));
        const route = `${method} ${url.slice(ORIGIN.length)}`;
        const respond = ({ status, text }) =>
          resolve({ ok: status < 300, status, headers: new Headers(), text: async () => text });
        this.#send(stepOf(route, body && JSON.parse(body), headers), route, body, headers).then(respond, reject);
      });
  }

  /** The `env` of one request or one instance. Once that is no longer `alive`, it sends and hears nothing. */
  bindings({ alive = () => true, onRepeat = undefined }) {
    const send = (label, deliver) =>
      alive() ? this.network.send(label, deliver, { onRepeat }).finally(() => (alive() ? undefined : NEVER)) : NEVER;
    const namespace = (kind) => ({
      getByName: (id) => {
        const method = (_stub, name) => {
          return (...args) => {
            const sent = structuredClone(args);
            return send(`${kind} ${id}.${name}`, () => this.#object(kind, id).call(name, sent));
          };
        };
        return new Proxy({}, { get: method });
      },
    });
    return {
      ROOT_KEY,
      MASTER_SECRET,
      AUDIT_DELAY_SECONDS: this.auditDelaySeconds,
      TENANT: namespace("Tenant"),
      LEDGER: namespace("Ledger"),
      AUDIT_LOG: namespace("AuditLog"),
      INBOX: namespace("Inbox"),
      COUNTER: namespace("Counter"),
      SNAPSHOTS: {
        get: (key) => send(`KV get ${key}`, async () => this.kv.get(key) ?? null),
        put: (key, text) => send(`KV put ${key}`, async () => void this.kv.set(key, text)),
      },
    };
  }

  /** Replaces an isolate with one whose caches are empty. Its requests run to their end. */
  restartIsolate(): void {
    this.#isolates[this.random.between(0, ISOLATES - 1)] = this.product.createApp();
  }

  close(): void {
    for (const object of this.objects.values()) object.close();
  }

  #object(kind: string, id: string): DurableObject {
    const name = `${kind} ${id}`;
    if (!this.objects.has(name)) this.objects.set(name, new DurableObject(this, name, this.product[kind]));
    return this.objects.get(name);
  }

  #send(step, route: string, text: string | undefined, headers) {
    const mayBeCut = step.step === "authorize" || step.step === "consume";
    return this.network.send(route, () => this.#serve(step, route, text, headers), { mayBeCut });
  }

  async #serve(step, route: string, text: string | undefined, headers) {
    const [method, path] = route.split(" ");
    const bytes = text && new TextEncoder().encode(text);
    const request = {
      method,
      url: ORIGIN + path,
      headers: new Headers({ "Content-Length": bytes?.length ?? 0, ...headers }),
      body: bytes,
      arrayBuffer: async () => bytes.buffer,
    };
    const exchange = { ...step, route, sent: text && JSON.parse(text), askedAt: this.clock.now, repeats: 0 };
    const env = this.bindings({ onRepeat: () => exchange.repeats++ });
    const response = await this.random.pick(this.#isolates).fetch(request, env, { waitUntil() {} });
    const answer = this.history.answer(exchange, response.status, response.body);
    this.onAnswer?.(answer);
    return answer;
  }
}
