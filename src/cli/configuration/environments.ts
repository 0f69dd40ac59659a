/** Environments differ only in their constants. These stay values, so no environment can change what an expression says. */
import type { ConfigurationPart } from "../../../schemas/configuration.ts";
import { isJsonObject, type Json } from "../../../schemas/json.ts";
import { LIMITS } from "../../../schemas/limits.ts";
import type { Finding } from "../../../schemas/problems.ts";
import { Reporter } from "../../core/release/findings.ts";
import { didYouMean } from "../../lang/nearest.ts";

/** A value that has `environments` has been checked against `ConfigurationPart`. */
function partOf(value: Json): ConfigurationPart {
  return isJsonObject(value) && value.environments !== undefined ? (value as ConfigurationPart) : {};
}

export function environmentsOf(value: Json): string[] {
  return Object.keys(partOf(value).environments ?? {});
}

/** The configuration with one environment's constants over the policy's own, and no trace of the others. */
export function inEnvironment(value: Json, name: string | undefined): unknown {
  const { environments, policy, ...rest } = partOf(value);
  if (!environments) return value;
  const own = name === undefined ? undefined : environments[name]?.constants;
  return { ...rest, policy: own ? { ...policy, constants: { ...policy?.constants, ...own } } : policy };
}

/** Valibot's `record` passes over these keys and their values. */
const UNCHECKED_KEYS = ["__proto__", "constructor", "prototype"];

/** Every environment must have each constant, with one type. So a misspelt name cannot leave a default in force. */
export function checkEnvironments(value: Json): Finding[] {
  const { environments = {}, policy } = partOf(value);
  const reporter = new Reporter().at("environments");
  if (Object.keys(environments).length > LIMITS.environments)
    reporter.overLimit("The number of environments", "environments");
  for (const name of UNCHECKED_KEYS.filter((key) => Object.hasOwn(environments, key)))
    reporter.invalid(name, `An environment cannot be called "${name}".`);
  if (reporter.errors.length > 0) return reporter.errors;
  const all = Object.entries(environments).map(([name, { constants = {} }]) => ({ name, constants }));

  const defaults = policy?.constants ?? {};
  const first = new Map(Object.entries(defaults).map(([key, each]) => [key, { type: typeOf(each), by: "the policy" }]));
  for (const { name, constants } of all) {
    for (const [key, each] of Object.entries(constants)) {
      const type = typeOf(each);
      const known = first.get(key) ?? { type, by: name };
      first.set(key, known);
      if (type === known.type) continue;
      const message = `The constant "${key}" is ${type} in ${name}, and ${known.type} in ${known.by}.`;
      reporter.at(name, "constants", key).error("invalid_value", message);
    }
  }

  for (const key of [...first.keys()].filter((key) => !Object.hasOwn(defaults, key))) {
    const lacking = all.filter(({ constants }) => !Object.hasOwn(constants, key)).map(({ name }) => name);
    if (lacking.length === 0 || reporter.errors.length >= LIMITS.findings) continue;
    const hint = didYouMean(key, Object.keys(defaults)) || " Give it in each, or a default under policy.constants.";
    const here = reporter.at(first.get(key)?.by ?? "", "constants", key);
    here.error("missing_constant", `The constant "${key}" is missing in ${lacking.join(", ")}.${hint}`);
  }
  return reporter.errors;
}

function typeOf(value: Json): string {
  if (value === null) return "null";
  if (typeof value === "object") return Array.isArray(value) ? "a list" : "an object";
  return typeof value === "bigint" ? "a number" : `a ${typeof value}`;
}
