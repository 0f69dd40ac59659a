import type { ProvenanceClaim } from "../../../schemas/calls.ts";
import type { JsonObject } from "../../../schemas/json.ts";
import type { RecordedCall } from "../../../schemas/recorded-calls.ts";
import type { Subject } from "../../../schemas/sessions.ts";
import { type InfluenceLabel, PermissionMode, TrustClass } from "../../../schemas/vocabulary.ts";
import { fromMillionths } from "../../core/policy/counters.ts";
import { EXAMPLE_TIME } from "../../core/release/examples.ts";
import type { Bindings } from "../../lang/cel/expression.ts";
import { Formula } from "../smt/formula.ts";
import type { Model } from "../smt/model.ts";
import { and, count, equal, implies, not, or, type Term, TRUE, term } from "../smt/terms.ts";
import { fitsSchema } from "./schema.ts";
import { Slot } from "./slot.ts";

/** One call with its session, as a line of `replay`. */
export type Line = Omit<RecordedCall, "arguments" | "subject" | "counters"> & {
  readonly arguments: JsonObject;
  readonly subject?: Subject | undefined;
  readonly counters?: Record<string, number> | undefined;
  readonly session?: string;
};

const NAME = { type: "string", minLength: 1 };

/** A subject as expressions see it. */
const SUBJECT = {
  required: ["id", "groups", "attributes"],
  properties: { id: NAME, groups: { type: "array", items: NAME }, attributes: { type: "object" } },
};

const YEAR_MS = 365 * 86_400_000;

/** The claims that are lists of names. A variable says whether the list has a name. */
type Listed = "assurance" | "auth_methods" | "influence" | "capabilities";

/** Any call to one tool, in any session: its arguments, and all that the host and the ledger know. */
export class UnknownCall {
  readonly formula = new Formula();
  readonly tool: string;
  /** If not, it stands for a call to any tool that is not registered, and `tool` is only an example. */
  readonly isNamed: boolean;
  /** For each guess about an expression: what a real call shows to be so. */
  readonly checks: ((bindings: Bindings) => Term)[] = [];

  readonly #slots = new Map<string, Slot>();
  readonly #flags = new Map<Listed | "provenance" | "mode" | "call", Map<string, Term>>();
  readonly #totals = new Map<string, Term>();
  #nowMs: Term | undefined;

  constructor(tool: string, isNamed = true) {
    this.tool = tool;
    this.isNamed = isNamed;
    const { formula } = this;
    formula.assume(equal(count(PermissionMode.options.map((mode) => this.isInMode(mode))), 1));
    formula.atLast(() => formula.assume(term("<=", count(this.#all("assurance")), 1)));
    formula.wishes.push(not(this.namesCapabilities), not(this.hasUnreadableCwd));
  }

  slot(name: "args" | "facts" | "subject"): Slot {
    const known = this.#slots.get(name);
    if (known) return known;
    const slot = new Slot(this.formula, [name]);
    this.#slots.set(name, slot);
    this.formula.assume(
      and(slot.is("map"), name === "subject" ? fitsSchema(this.formula, slot, SUBJECT, false) : TRUE),
    );
    return slot;
  }

  /** In nanoseconds. */
  get now(): Term {
    if (!this.#nowMs) {
      this.#nowMs = this.formula.variable("Int");
      const start = Date.parse(EXAMPLE_TIME);
      this.formula.wishes.push(
        term("<=", start, this.#nowMs, start + 30 * YEAR_MS),
        equal(term("mod", this.#nowMs, 60_000), 0),
      );
    }
    return term("*", this.#nowMs, 1_000_000);
  }

  isInMode(mode: PermissionMode): Term {
    return this.#flag("mode", mode);
  }

  has(claim: Listed, name: string): Term {
    return this.#flag(claim, name);
  }

  /** The host names the capabilities that the call needs, in place of all that its tool has. */
  get namesCapabilities(): Term {
    return this.#flag("call", "capabilities");
  }

  get hasUnreadableCwd(): Term {
    return this.#flag("call", "cwd");
  }

  /** `replay` gives every session a workspace, where that matters. */
  get hasWorkspace(): Term {
    return this.formula.once("workspace", () => {
      const variable = this.formula.variable("Bool");
      this.formula.needs.push(variable);
      return variable;
    });
  }

  /** Whether the capabilities that the host names, if it does, are some of these and no others. */
  keepsTo(declared: readonly string[]): Term {
    const keeps = this.formula.variable("Bool");
    const named = declared.map((name) => this.has("capabilities", name));
    this.formula.atLast(() => {
      const others = this.#all("capabilities").filter((flag) => !named.includes(flag));
      this.formula.assume(equal(keeps, implies(this.namesCapabilities, and(or(...named), not(or(...others))))));
    });
    return keeps;
  }

  hasTrust(argument: string, trust: TrustClass): Term {
    const flagOf = (each: TrustClass) => this.#flag("provenance", `${each} ${argument}`);
    this.formula.once(`trust ${argument}`, () => this.formula.assume(equal(count(TrustClass.options.map(flagOf)), 1)));
    return flagOf(trust);
  }

  /** A total of a counter before the call, in millionths. A line gives all of one counter's totals alike. */
  newTotal(counter: string): Term {
    const total = this.formula.counting();
    const first = this.#totals.get(counter) ?? total;
    this.#totals.set(counter, first);
    this.formula.needs.push(equal(total, first));
    this.formula.numbers.push(term("/", term("to_real", total), "1000000.0"));
    return total;
  }

  /** The call that a model describes. What no rule asked about is left out. */
  lineIn(model: Model): Line {
    const held = (claim: Listed | "provenance" | "mode" | "call") =>
      [...(this.#flags.get(claim) ?? [])].filter(([, flag]) => model.holds(flag)).map(([name]) => name);
    const heldBy = (name: string) => this.#slots.get(name)?.valueIn(model) as JsonObject | undefined;
    const totals = Array.from(this.#totals, ([id, total]) => [id, fromMillionths(BigInt(model.number(total)))]);
    const provenance = held("provenance").flatMap((flag): ProvenanceClaim[] => {
      const [trust, argument = ""] = flag.split(/ (.*)/s);
      return trust === "host" || trust === "user" ? [{ argument, source: trust, verified: true }] : [];
    });
    return {
      tool: this.tool,
      arguments: heldBy("args") ?? {},
      facts: heldBy("facts"),
      provenance,
      capabilities: held("call").includes("capabilities") ? held("capabilities") : undefined,
      cwd: held("call").includes("cwd") ? "~" : undefined,
      subject: heldBy("subject") as Subject | undefined,
      mode: held("mode")[0] as PermissionMode,
      assurance: held("assurance")[0],
      auth_methods: held("auth_methods"),
      influence: held("influence") as InfluenceLabel[],
      counters: Object.fromEntries(totals),
      time: this.#nowMs && (new Date(Number(model.number(this.#nowMs))).toJSON()?.replace(".000", "") ?? EXAMPLE_TIME),
    };
  }

  #flag(claim: Listed | "provenance" | "mode" | "call", name: string): Term {
    const flags = this.#flags.get(claim) ?? new Map<string, Term>();
    const flag = flags.get(name) ?? this.formula.variable("Bool");
    this.#flags.set(claim, flags.set(name, flag));
    return flag;
  }

  #all(claim: Listed): Term[] {
    return [...(this.#flags.get(claim)?.values() ?? [])];
  }
}
