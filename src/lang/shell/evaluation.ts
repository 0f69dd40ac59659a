import type { SyntaxNode, Word } from "unbash";

const NUMBER = /^\s*-?\d+$/;

/**
 * Whether the shell may run code, or set a variable, that the syntax tree does not show. Bash evaluates a variable in
 * arithmetic as an expression, and a subscript in that expression can hold a command substitution.
 */
export function hidesEffects(node: SyntaxNode): boolean {
  switch (node.type) {
    case "Script":
      return (node.errors?.length ?? 0) > 0;
    case "CommandExpansion":
    case "ProcessSubstitution":
      return node.script === undefined;
    case "HereDoc":
      return node.closing === undefined;
    case "ArithmeticWord":
      return !NUMBER.test(node.value);
    case "ArithmeticExpansion":
    case "ArithmeticCommand":
      return node.expression === undefined;
    case "Assignment":
      return !isNumber(node.index);
    case "ArrayValue":
      return node.elements.some(({ text }) => text.startsWith("["));
    case "ParameterExpansion":
      return node.prefix === "!" || !(isNumber(node.index) || /^[@*]$/.test(node.index?.text ?? ""));
    case "Slice":
      return !isNumber(node.offset) || !isNumber(node.length);
    case "Default":
      return node.operator.endsWith("=");
    case "TestUnary":
      return node.operator === "-v";
    case "TestBinary":
      return /^-(eq|ne|lt|le|gt|ge)$/.test(node.operator) && !(isNumber(node.left) && isNumber(node.right));
    case "ArithmeticCommandExpansion":
    case "Coproc":
    case "FileDescriptorVariable":
    case "Transform":
    case "Unknown":
      return true;
    default:
      return false;
  }
}

function isNumber(word: Word | undefined): boolean {
  return word === undefined || word.text === "$?" || NUMBER.test(word.text);
}
