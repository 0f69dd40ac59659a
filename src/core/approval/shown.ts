/** Lays out a value for a person: texts as texts, an edit as a diff, an amount with its unit. No screen drops a part. */
import { diffArrays } from "diff";
import type { Challenge } from "../../../schemas/challenges.ts";
import type { DisplayHint } from "../../../schemas/display.ts";
import { fromPointer, isJsonObject } from "../../../schemas/json.ts";
import { writeJson } from "../../lang/json/write.ts";
import { type MarkedArgument, markedArguments, type Span } from "./asking.ts";

/** In `prose` each line has its own direction. `code` reads left to right, and `words` does so word by word. */
export type Reading = "prose" | "code" | "words";

/** Lines that an edit keeps, removes or adds together. */
export interface DiffRun {
  readonly type: "kept" | "removed" | "added";
  readonly lines: readonly string[];
}

export interface Member {
  /** An item's number from 1, a field's name, or the names of an edit's before and after. */
  readonly name: number | string | readonly [before: string, after: string];
  readonly shown: Shown;
}

export interface ShownText {
  readonly type: "text";
  readonly value: string;
  readonly reading: Reading;
  /** The parts that made the call ask. */
  readonly spans: readonly Span[];
}

export type Shown =
  | { readonly type: "json"; readonly value: unknown }
  | ShownText
  | { readonly type: "amount"; readonly value: unknown; readonly amount: string }
  | { readonly type: "edit"; readonly changes: readonly DiffRun[]; readonly hasCrlf: boolean }
  | { readonly type: "members"; readonly value: unknown; readonly members: readonly Member[] };

/** A list or an object that would take a value past this many members is shown as JSON, which costs a screen far less. */
const MOST_MEMBERS = 5000;
/** The lines that all diffs of a value may change, since their cost is its square. A later edit replaces every line. */
const MOST_CHANGED_LINES = 1000;
const MOST_COMPARED_LINES = 20_000;

/** The names that editing tools give to the text that they replace. Its twin starts with `new`. */
const OLD_TEXT = /^old(_?(?:text|str|string|content|code|source))?$/i;

type Path = readonly string[];

class Layout {
  #members = MOST_MEMBERS;
  #changedLines = MOST_CHANGED_LINES;
  readonly #hints: readonly DisplayHint[];
  readonly #root: unknown;

  constructor(root: unknown, hints: readonly DisplayHint[]) {
    this.#root = root;
    this.#hints = hints;
  }

  /** `asText` lays out the texts that are directly within it. */
  of(value: unknown, path: Path = [], asText?: (name: string) => Shown | undefined): Shown {
    const hint = this.#hints.find((each) => each.kind !== "diff" && selects(each.from, path));
    const amount = hint?.kind === "amount" && this.#amountOf(value, hint, path);
    if (amount) return { type: "amount", value, amount };
    if (typeof value === "string") return { type: "text", value, reading: hint ? "code" : "prose", spans: [] };

    const count = Array.isArray(value) ? value.length : isJsonObject(value) ? Object.keys(value).length : 0;
    if (count === 0 || count > this.#members) return { type: "json", value };
    this.#members -= count;
    const fields = new Map(Object.entries(value as object));
    const members: Member[] = [];
    const edits = Array.isArray(value) ? [] : this.#editsAmong(fields, path);
    for (const [name, member] of fields) {
      const edit = edits.find((pair) => pair.includes(name));
      if (!edit) {
        const shown = asText?.(name) ?? this.of(member, [...path, name]);
        members.push({ name: Array.isArray(value) ? Number(name) + 1 : name, shown });
      } else if (name === edit[0]) members.push({ name: edit, shown: this.#diff(member, fields.get(edit[1])) });
    }
    return { type: "members", value, members };
  }

  /** Two texts that are equal may be masked secrets, and are no edit. */
  #editsAmong(fields: ReadonlyMap<string, unknown>, path: Path): (readonly [string, string])[] {
    const declared = this.#hints.flatMap((hint) => {
      if (hint.kind !== "diff") return [];
      const [before = "", after = ""] = [hint.before, hint.after].map((pointer) => fromPointer(pointer).at(-1));
      return selects(hint.before, [...path, before]) ? [[before, after] as const] : [];
    });
    const guessed = [...fields.keys()]
      .filter((name) => OLD_TEXT.test(name))
      .map((name) => [name, (name[0] === "O" ? "New" : "new") + name.slice(3)] as const);
    const taken = new Set<string>();
    return [...declared, ...guessed].filter((pair) => {
      const [before, after] = pair.map((name) => (taken.has(name) ? undefined : fields.get(name)));
      if (typeof before !== "string" || typeof after !== "string" || before === after) return false;
      for (const name of pair) taken.add(name);
      return true;
    });
  }

  #diff(before: string, after: string): Shown {
    // Only endings that both texts have throughout can be left unmarked.
    const hasCrlf = withoutCrlf(before + after) !== undefined && !before.endsWith("\r");
    const [from = [], to = []] = [before, after].map((text) => (text ? text.split(hasCrlf ? "\r\n" : "\n") : []));
    const isSmall = from.length + to.length <= MOST_COMPARED_LINES;
    const found = isSmall ? diffArrays(from, to, { maxEditLength: this.#changedLines }) : undefined;
    const changes: DiffRun[] = found?.map(({ added, removed, value: lines }) => {
      return { type: added ? "added" : removed ? "removed" : "kept", lines };
    }) ?? [
      { type: "removed", lines: from },
      { type: "added", lines: to },
    ];
    const changed = changes.reduce((sum, { type, lines }) => sum + (type === "kept" ? 0 : lines.length), 0);
    if (isSmall) this.#changedLines = Math.max(0, this.#changedLines - changed);
    return { type: "edit", changes: changes.filter(({ lines }) => lines.length > 0), hasCrlf };
  }

  /** Works on the digits, so that nothing is rounded. */
  #amountOf(value: unknown, { currency, decimals = 0 }: Extract<DisplayHint, { kind: "amount" }>, path: Path) {
    if (typeof value === "object") return undefined;
    const text = typeof value === "string" ? value : writeJson(value);
    const [, sign, whole, fraction = ""] = /^(-?)(0|[1-9]\d{0,39})(?:\.(\d{1,40}))?$/.exec(text) ?? [];
    if (whole === undefined) return undefined;
    const digits = whole.padStart(decimals + 1, "0");
    const point = digits.length - decimals;
    const rest = digits.slice(point) + fraction;
    const number = sign + BigInt(digits.slice(0, point)).toLocaleString("en") + (rest && `.${rest}`);
    const unit = currency?.startsWith("/") ? this.#valueAt(currency, path) : currency;
    return typeof unit === "string" && /^[a-z]{3,5}$/i.test(unit) ? `${number} ${unit.toUpperCase()}` : number;
  }

  /** A `*` of the pointer stands for the step that `path` has in its place. */
  #valueAt(pointer: string, path: Path): unknown {
    return fromPointer(pointer).reduce<unknown>((within, step, at) => {
      const name = step === "*" ? (path[at] ?? "") : step;
      return typeof within === "object" && within ? Object.getOwnPropertyDescriptor(within, name)?.value : undefined;
    }, this.#root);
  }
}

function selects(pointer: string, path: Path): boolean {
  const steps = fromPointer(pointer);
  return steps.length === path.length && steps.every((step, at) => step === "*" || step === path[at]);
}

/** The lines of a text. If all end with CRLF a screen says so once, except of a command, in which each could mislead. */
export function plainLines({ value, reading }: Pick<ShownText, "value" | "reading">) {
  const plain = reading === "words" ? undefined : withoutCrlf(value);
  return { text: plain ?? value, hasCrlf: plain !== undefined };
}

function withoutCrlf(text: string): string | undefined {
  return text.includes("\r\n") && !/(?<!\r)\n/.test(text) ? text.replaceAll("\r\n", "\n") : undefined;
}

export function layOut(value: unknown): Shown {
  return new Layout(value, []).of(value);
}

/** A challenge's arguments, with the incidental ones apart. Either is absent if there are none. */
export function layOutArguments(challenge: Challenge) {
  const { significant, incidental, nested } = markedArguments(challenge);
  const runsCommands = challenge.resources.some(({ kind }) => kind === "command");
  const together = (args: readonly MarkedArgument[], mayBeLines: boolean) => {
    const byName = new Map(args.map((each) => [each.name, each]));
    const asLine = (name: string): Shown | undefined => {
      const { value, spans = [] } = byName.get(name) ?? {};
      return mayBeLines && typeof value === "string" ? { type: "text", value, reading: "words", spans } : undefined;
    };
    const object = Object.fromEntries(args.map(({ name, value }) => [name, value]));
    return args.length > 0
      ? new Layout(challenge.arguments, challenge.display ?? []).of(object, [], asLine)
      : undefined;
  };
  return {
    significant: together(significant, runsCommands),
    incidental: together(incidental, false),
    nested,
    hasMarks: significant.some(({ spans }) => spans.length > 0),
  };
}
