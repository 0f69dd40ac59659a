/** How users' and models' text is shown: as text, with nothing in it unseen, and with nothing cut. */
import type { Child } from "hono/jsx";
import { isJsonObject } from "../../../../schemas/json.ts";
import type { Resource } from "../../../../schemas/resources.ts";
import { counted } from "../../../core/counted.ts";
import { UNSEEN } from "../../../core/visible.ts";
import { writeJson } from "../../../lang/json/write.ts";
import { type Pair, Pairs } from "./blocks.tsx";

/** What is shown of a long text before its fold. A dot would stop at a carriage return, and fold a short text. */
const SHOWN = /^(?:[^\n]{0,400}\n){0,5}[^\n]{0,400}/u;
const SHOWN_CHARACTERS = 500;
const LOOKS_OTHERWISE = /^(true|false|null|-?\d[\d.e+-]*|\[\]|\{\}|\s+|".*")$/s;
const SHOWN_ITEMS = 8;
const SHOWN_NAME_CHARACTERS = 100;
/** Past these, a value is shown as JSON text, which costs a page far less than an element for each part. */
const LAID_OUT_DEPTH = 4;
const LAID_OUT_CHARACTERS = 20_000;

function codeOf(character: string): string {
  return `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
}

/** With `keepsLines`, line breaks and tabs are left as they are. Its direction cannot reorder the text around it. */
export function Text({ children: text, keepsLines }: { children: string; keepsLines?: boolean }) {
  const isKept = (character: string) => keepsLines && (character === "\n" || character === "\t");
  if (text.length > LAID_OUT_CHARACTERS) {
    return <bdi>{text.replace(UNSEEN, (character) => (isKept(character) ? character : codeOf(character)))}</bdi>;
  }
  const parts: Child[] = [];
  let from = 0;
  for (const { 0: character, index } of text.matchAll(UNSEEN)) {
    if (isKept(character)) continue;
    parts.push(text.slice(from, index), <mark title="A character that is not visible">{codeOf(character)}</mark>);
    from = index + character.length;
  }
  return <bdi>{[...parts, text.slice(from)]}</bdi>;
}

type TextTag = "p" | "q" | "code" | "span" | "strong";

/** A `Text` that fills an element of its own. */
export function TextIn({ tag: Tag, class: kind, children }: { tag: TextTag; class?: string; children: string }) {
  return (
    <Tag class={kind}>
      <Text>{children}</Text>
    </Tag>
  );
}

/** A text of any length. What is folded away says how long it is. */
export function Passage({ children: text }: { children: string }) {
  const start = [...(SHOWN.exec(text.slice(0, 2 * SHOWN_CHARACTERS))?.[0] ?? "")].slice(0, SHOWN_CHARACTERS).join("");
  const rest = text.slice(start.length);
  return (
    <div class="passage">
      <Text keepsLines>{start}</Text>
      {rest && (
        <details>
          <summary>Show the other {counted(rest.length, "character")}</summary>
          <Text keepsLines>{rest}</Text>
        </details>
      )}
    </div>
  );
}

/** Any JSON value. The members of the outermost object are never folded, so none can be hidden behind the others. */
export function Value({ of: value, depth = 0 }: { of: unknown; depth?: number }) {
  if (value === "") return <span class="muted">an empty text</span>;
  if (typeof value === "string") {
    // The number 500 and the text "500" are different arguments.
    const needsQuotes = LOOKS_OTHERWISE.test(value) || (!value.includes("\n") && value !== value.trim());
    return <Passage>{needsQuotes ? `"${value}"` : value}</Passage>;
  }
  const json = writeJson(value);
  const members = Array.isArray(value) || isJsonObject(value) ? Object.entries(value) : [];
  if (members.length === 0) return <span class="literal">{json}</span>;
  const isTooMuch = depth === 0 ? members.length > 1000 : depth >= LAID_OUT_DEPTH || json.length > LAID_OUT_CHARACTERS;
  if (isTooMuch) return <Passage>{json}</Passage>;

  const isList = Array.isArray(value);
  const pairs = members.map(([name, member]): Pair => {
    return [isList ? `${Number(name) + 1}.` : <MemberName of={name} />, <Value of={member} depth={depth + 1} />];
  });
  const kind = isList ? "value items" : "value";
  if (depth === 0) return <Pairs kind={kind} of={pairs} />;
  return <Folded kind={kind} of={pairs} noun={isList ? "item" : "field"} />;
}

/** The model chooses names too. One that could pass for another is quoted, and a long one folds. */
function MemberName({ of: name }: { of: string }) {
  const shown = /^$|^[ "]| $| {2}/.test(name) ? `"${name}"` : name;
  return name.length > SHOWN_NAME_CHARACTERS ? <Passage>{shown}</Passage> : <Text>{shown}</Text>;
}

function Folded({ kind, of: pairs, noun }: { kind: string; of: readonly Pair[]; noun: string }) {
  const rest = pairs.slice(SHOWN_ITEMS);
  return (
    <>
      <Pairs kind={kind} of={pairs.slice(0, SHOWN_ITEMS)} />
      {rest.length > 0 && (
        <details>
          <summary>Show the other {counted(rest.length, noun)}</summary>
          <Pairs kind={kind} of={rest} />
        </details>
      )}
    </>
  );
}

export function Code({ children }: { children: string }) {
  return <TextIn tag="code">{children}</TextIn>;
}

/** Names or patterns, side by side. */
export function Codes({ of }: { of: "*" | readonly string[] }) {
  return (
    <span class="codes">
      {(of === "*" ? [of] : of).map((each) => (
        <Code>{each}</Code>
      ))}
    </span>
  );
}

export function Patterns({ of }: { of: "*" | Readonly<Record<string, "*" | readonly string[]>> }) {
  if (of === "*") return <>any</>;
  const each = Object.entries(of).flatMap(([kind, patterns]) =>
    [patterns].flat().map((pattern) => `${kind} ${pattern}`),
  );
  return each.length > 0 ? <Codes of={each} /> : <>none</>;
}

export function Resources({ of }: { of: readonly Resource[] }) {
  // What cannot be told is never folded away.
  const items = of.toSorted((a, b) => Number(b.opaque ?? false) - Number(a.opaque ?? false));
  const opaque = <strong class="warning">cannot be told for certain</strong>;
  const pairs = items.map(({ kind, value, access }): Pair => {
    return [access ? `${kind}, ${access}` : kind, value === undefined ? opaque : <Passage>{value}</Passage>];
  });
  return <Folded kind="value" of={pairs} noun="resource" />;
}

/** In UTC, until the page's script puts it into the reader's own time. */
export function Time({ of }: { of: string }) {
  return <time datetime={of}>{`${of.slice(0, 10)} ${of.slice(11, 19)} UTC`}</time>;
}

/** The end of an id, which is the part that differs. */
export function shortId(id: string): string {
  return `${id.slice(0, 4)}…${id.slice(-8)}`;
}
