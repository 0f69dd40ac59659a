import type { ConditionTrace } from "../../../../schemas/evaluation.ts";
import { isJsonObject } from "../../../../schemas/json.ts";
import type { ConditionValue, PolicyCondition } from "../../../../schemas/policy.ts";
import { Badge } from "./blocks.tsx";
import { Code, Text } from "./text.tsx";

type Node = Omit<ConditionTrace, "value" | "operands"> & { value?: ConditionValue; operands?: Node[] | undefined };

const JOINTS: Readonly<Record<string, string>> = { all: "All of", any: "Any of", not: "Not" };

/** A condition as the policy has it, in the shape of one that has been evaluated. */
export function outline(condition: PolicyCondition): Node {
  const [[predicate, test] = ["", undefined]] = Object.entries(condition);
  const operands = condition.all ?? condition.any ?? (condition.not && [condition.not]);
  return operands ? { predicate, operands: operands.map(outline) } : { predicate, test };
}

export function Condition({ of: { predicate, test, value, error, total, operands } }: { of: Node }) {
  const leaf = predicate === "expr" ? String(test).replace(/\s*\n\s*/g, " ") : `${predicate}: ${inWords(test)}`;
  return (
    <div class="condition">
      <p>
        {value !== undefined && <Truth of={value} />} {operands ? JOINTS[predicate] : <Code>{leaf}</Code>}
        {total !== undefined && <small> The imagined total is {total}.</small>}
        {error && <small>{[" ", <Text>{error}</Text>]}</small>}
      </p>
      {operands && (
        <ul class="tree">
          {operands.map((operand) => (
            <li>
              <Condition of={operand} />
            </li>
          ))}
        </ul>
      )}
    </div>
  );
}

function Truth({ of: value }: { of: ConditionValue }) {
  return value === true ? <span class="badge true">true</span> : <Badge of={String(value)} />;
}

/** A leaf's test, as a policy's YAML would have it on one line. */
function inWords(test: unknown): string {
  if (Array.isArray(test)) return `[${test.map(inWords).join(", ")}]`;
  if (!isJsonObject(test)) return String(test);
  const { id, kind, ...rest } = test;
  const members = Object.entries(rest).map(([name, value]) => `${name} ${inWords(value)}`);
  return [id ?? kind ?? [], members].flat().join(", ");
}
