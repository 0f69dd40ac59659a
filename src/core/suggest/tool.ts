/** Learns the limits within which a tool's calls were always approved, where no rule looks at its arguments. */
import type { ToolDeclaration } from "../../../schemas/configuration.ts";
import { fromPointer, isJsonObject } from "../../../schemas/json.ts";
import type { PolicyCondition } from "../../../schemas/policy.ts";
import { pointersIn, type ResourcePredicate } from "../../../schemas/resources.ts";
import { kindsOf } from "../resources/patterns.ts";
import { ArgumentLearner } from "./arguments.ts";
import { type Exception, type Learner, type Narrowed, Support, type ValidCall } from "./evidence.ts";
import { ResourceLearner } from "./resources.ts";

/** When a tool's calls should still ask. */
export interface ToolLimits {
  /** Never, if absent. */
  readonly when: PolicyCondition | undefined;
  /** The first is the tool itself. */
  readonly exceptions: readonly Exception[];
}

/** Limits are tried on this many approved calls, of at most this size, to see which of them let the most through. */
const MOST_TRIED = 200;
const MOST_TRIED_SIZE = 16 * 1024;

const CEL_FIELD = /^(?!(in|null|true|false)$)[A-Za-z_]\w*$/;

export class ToolLearner {
  readonly #name: string;
  readonly #learners: readonly { readonly argument?: string; readonly learner: Learner }[];
  /** The arguments that no limit can be about. */
  readonly #unread: readonly string[];
  readonly #tried: ValidCall[] = [];
  readonly #approved = new Support();

  constructor({ name, inputSchema, resources = [], secret = [], incidental = [] }: ToolDeclaration) {
    const properties = isJsonObject(inputSchema.properties) ? inputSchema.properties : {};
    const required = Array.isArray(inputSchema.required) ? inputSchema.required : [];
    const named = (pointers: readonly string[]) => (argument: string) =>
      pointers.some((pointer) => [argument, "*"].includes(fromPointer(pointer)[0] ?? "*"));
    const isElsewhere = named([...resources.flatMap(({ from }) => pointersIn(from)), ...incidental]);
    const others = Object.keys(properties).filter((argument) => !isElsewhere(argument));
    this.#name = name;
    this.#unread = others.filter((argument) => named(secret)(argument) || !CEL_FIELD.test(argument));
    this.#learners = [
      ...fencesOf(resources).map((fence) => ({ learner: new ResourceLearner(fence) })),
      ...others
        .filter((argument) => !this.#unread.includes(argument))
        .map((argument) => ({
          argument,
          learner: new ArgumentLearner(argument, properties[argument], required.includes(argument)),
        })),
    ];
  }

  learn(call: ValidCall): void {
    const isNewSession = !this.#approved.sessions.has(call.past.session);
    this.#approved.add(call);
    for (const { learner } of this.#learners) learner.learn(call);
    if (this.#tried.length < (isNewSession ? MOST_TRIED : MOST_TRIED / 2) && call.size <= MOST_TRIED_SIZE) {
      this.#tried.push(call);
    }
  }

  /** Undefined if too few sessions used the tool, or no limits let an approved call through and shut out each rejected one. */
  limits(rejected: readonly ValidCall[], sessions: number): ToolLimits | undefined {
    if (this.#approved.sessions.size < sessions) return undefined;
    const narrowBy = (calls: readonly ValidCall[]) =>
      this.#learners.map((each) => each.learner.narrow(calls, sessions));
    const passes = (limits: readonly (Narrowed | undefined)[]) => (call: ValidCall) =>
      !limits.some((limit) => limit?.asks(call));

    // Nobody says which argument made them reject a call. So each is blamed in turn, and then all of them.
    const widest = narrowBy([]);
    const inside = rejected.filter(passes(widest));
    const tightest = inside.length > 0 ? narrowBy(inside).map((limit, at) => limit ?? widest[at]) : widest;
    const [best] = [...tightest.map((limit, at) => widest.with(at, limit)), tightest]
      .filter((limits) => !rejected.some(passes(limits)))
      .map((limits) => ({ limits, kept: this.#tried.filter(passes(limits)) }))
      .sort((a, b) => b.kept.length - a.kept.length);
    const within = new Support();
    for (const call of best?.kept ?? []) within.add(call);
    if (!best || within.calls === 0) return undefined;

    const limits = best.limits.filter((limit) => limit !== undefined);
    const free = [
      ...this.#learners.flatMap(({ argument = [] }, at) => (best.limits[at] ? [] : argument)),
      ...this.#unread,
    ];
    const support = Object.assign(new Support().absorb(this.#approved), { example: within.example });
    const caution = free.length > 0 ? `With any ${free.join(", ")}.` : undefined;
    const tests = limits.flatMap(({ condition }) => condition.any ?? [condition]);
    return {
      when: tests.length > 1 ? { any: tests } : tests[0],
      exceptions: [
        { text: this.#name, support, caution },
        ...limits.flatMap(({ exceptions }) =>
          exceptions.map((each) => ({ ...each, text: `${this.#name}: ${each.text}` })),
        ),
      ],
    };
  }
}

/** Tests that ask about every resource that a tool can have. Reading somewhere is no evidence for writing there. */
function fencesOf(declarations: NonNullable<ToolDeclaration["resources"]>): ResourcePredicate[] {
  const commands = declarations.filter(({ kind }) => kind === "command");
  const paths = declarations.filter(({ kind }) => kind === "path");
  return kindsOf(declarations).flatMap((kind): ResourcePredicate[] => {
    switch (kind) {
      case "command":
        return [{ kind, any: ["**"], ...(commands.every(({ analyze }) => analyze) && { access: "unknown" }) }];
      case "operand":
        return [{ kind, any: ["/**"], except: ["**"] }];
      case "path":
        return commands.length > 0 || new Set(paths.map(({ access }) => access)).size > 1
          ? (["read", "write"] as const).map((access) => ({ kind, any: ["/**"], access }))
          : [{ kind, any: ["/**"] }];
      default:
        return [{ kind, any: [kind === "url" ? "**" : kind === "email" ? "*@*" : "*"] }];
    }
  });
}
