/** Z3, in a thread of its own. It is loaded when the first question needs it, and a query that takes too long ends it. */
import { once } from "node:events";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import { orNothing } from "../../lang/or-nothing.ts";
import type { Formula } from "./formula.ts";
import { Model } from "./model.ts";
import { FALSE, type Term, term } from "./terms.ts";

/** Z3 gives up on some arithmetic by itself. Once a question is `late`, so is every further query about it. */
export type Answer = Model | "impossible" | "gave up" | "late";

/**
 * It calls Z3 directly. The package's own `eval_smtlib2_string` hands a script to another thread and frees it at once, so
 * Z3 may read something else. Scripts are ASCII.
 */
const THREAD = `
const { parentPort, workerData } = require("node:worker_threads");
require(workerData).init({ printErr() {} }).then(({ Z3, em }) => {
  const context = Z3.mk_context(Z3.mk_config());
  function run(script) {
    const at = em._malloc(script.length + 1);
    Buffer.from(em.HEAPU32.buffer).write(script + "\\0", at, script.length + 1, "latin1");
    const said = em.UTF8ToString(em._Z3_eval_smtlib2_string(context, at)).trim();
    em._free(at);
    return said;
  }
  parentPort.on("message", ({ check, read }) => {
    const said = run("(push)" + check);
    const values = said === "sat" ? run(read) : "";
    parentPort.postMessage({ said: said + run("(pop)"), values });
  });
  parentPort.postMessage("ready");
});`;

function findPackage(): string | undefined {
  return orNothing(() => createRequire(import.meta.url).resolve("z3-solver"));
}

export function isSolverInstalled(): boolean {
  return findPackage() !== undefined;
}

/** Answers one query at a time. Its thread keeps a process alive until `close`. */
export class Solver {
  /** How many queries have reached Z3. */
  queries = 0;
  readonly #limitMs: number;
  readonly #endsAt: number;
  #thread: Worker | undefined;

  /** `limitMs` is for all the queries of one question. After `totalMs`, it gives up on every question. */
  constructor(limitMs: number, totalMs = Number.POSITIVE_INFINITY) {
    this.#limitMs = limitMs;
    this.#endsAt = performance.now() + totalMs;
  }

  /** Finishes a formula, and begins a question about it. Gives a function that looks for a model in which a goal holds. */
  about(formula: Formula, shareOfLimit = 1): (goal: Term) => Promise<Answer> {
    formula.finish();
    let endsAt: number | undefined;
    return async (goal) => {
      if (goal === FALSE) return "impossible";
      if (performance.now() >= (endsAt ?? this.#endsAt)) return "late";
      const thread = this.#thread ?? (await this.#start());
      endsAt ??= Math.min(performance.now() + shareOfLimit * this.#limitMs, this.#endsAt);
      return this.#check(thread, formula, goal, Math.max(1, Math.ceil(endsAt - performance.now())));
    };
  }

  async close(): Promise<void> {
    const thread = this.#thread;
    this.#thread = undefined;
    await thread?.terminate();
  }

  async #start(): Promise<Worker> {
    this.#thread = new Worker(THREAD, {
      eval: true,
      execArgv: [],
      workerData: findPackage(),
      resourceLimits: { stackSizeMb: 64 },
    });
    await once(this.#thread, "message");
    return this.#thread;
  }

  async #check(thread: Worker, { script, variables }: Formula, goal: Term, ms: number): Promise<Answer> {
    this.queries++;
    thread.postMessage({
      check: `${script}${term("assert", goal)}(check-sat)`,
      read: `(get-value (${variables.join(" ")}))`,
    });
    // It is late, or it has died for want of memory.
    const [reply] = await once(thread, "message", { signal: AbortSignal.timeout(ms) }).catch(() => []);
    if (!reply) {
      await this.close();
      return "late";
    }
    const { said, values } = reply as { said: string; values: string };
    if (said === "sat") return new Model(values);
    if (said === "unsat") return "impossible";
    if (said === "unknown") return "gave up";
    // Z3 passes over a command that it cannot read, and would then answer another question than ours.
    throw new Error(`The solver refused a query: ${said.slice(0, 300)}`);
  }
}
