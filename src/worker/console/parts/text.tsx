/** How users' and models' text is shown: as text, with nothing in it unseen, and with nothing cut. */
import type { Child } from "hono/jsx";
import type { Remember } from "../../../../schemas/grants.ts";
import { isJsonObject } from "../../../../schemas/json.ts";
import type { Resource } from "../../../../schemas/resources.ts";
import { type Span, splitAt } from "../../../core/approval/asking.ts";
import { clausesOf } from "../../../core/approval/reach.ts";
import { counted } from "../../../core/counted.ts";
import { UNSEEN } from "../../../core/visible.ts";
import { writeJson } from "../../../lang/json/write.ts";
import { Badge, type Pair, Pairs } from "./blocks.tsx";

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

interface TextProps {
  readonly children: string;
  /** Line breaks and tabs are left as they are. */
  readonly keepsLines?: boolean;
  /** The parts that made a call ask. */
  readonly spans?: readonly Span[];
}

/** Its direction cannot reorder the text around it. */
export function Text({ children: text, keepsLines = false, spans = [] }: TextProps) {
  const pieces = splitAt(text, spans).map((piece) => withCodes(piece, keepsLines));
  const asks = (piece: Child) => (
    <strong class="asks" title="This part needs approval">
      {piece}
    </strong>
  );
  return <bdi>{pieces.map((piece, at) => (at % 2 === 1 ? asks(piece) : piece))}</bdi>;
}

function withCodes(text: string, keepsLines: boolean): Child {
  const isKept = (character: string) => keepsLines && (character === "\n" || character === "\t");
  if (text.length > LAID_OUT_CHARACTERS) {
    return text.replace(UNSEEN, (character) => (isKept(character) ? character : codeOf(character)));
  }
  const parts: Child[] = [];
  let from = 0;
  for (const { 0: character, index } of text.matchAll(UNSEEN)) {
    if (isKept(character)) continue;
    parts.push(text.slice(from, index), <mark title="A character that is not visible">{codeOf(character)}</mark>);
    from = index + character.length;
  }
  return [...parts, text.slice(from)];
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
export function Passage({ children: text, spans = [] }: Omit<TextProps, "keepsLines">) {
  const start = [...(SHOWN.exec(text.slice(0, 2 * SHOWN_CHARACTERS))?.[0] ?? "")].slice(0, SHOWN_CHARACTERS).join("");
  const rest = text.slice(start.length);
  const before = spans.filter(([from]) => from < start.length);
  const after = shifted(
    spans.filter(([, to]) => to > start.length),
    -start.length,
  );
  return (
    <div class="passage">
      <Text keepsLines spans={before}>
        {start}
      </Text>
      {rest && (
        <details>
          <summary>
            Show the other {counted(rest.length, "character")}
            {after.length > 0 && ", of which some need approval"}
          </summary>
          <Text keepsLines spans={after}>
            {rest}
          </Text>
        </details>
      )}
    </div>
  );
}

function shifted(spans: readonly Span[], by: number): Span[] {
  return spans.map(([from, to]) => [Math.max(0, from + by), to + by]);
}

interface ValueProps {
  readonly of: unknown;
  readonly depth?: number;
  /** What to mark in a text. */
  readonly spans?: readonly Span[] | undefined;
  /** The same for an object's members, by name. */
  readonly marks?: ReadonlyMap<string, readonly Span[]>;
}

/** Any JSON value. The members of the outermost object are never folded, so none can be hidden behind the others. */
export function Value({ of: value, depth = 0, spans = [], marks }: ValueProps) {
  if (value === "") return <span class="muted">an empty text</span>;
  if (typeof value === "string") {
    // The number 500 and the text "500" are different arguments.
    const needsQuotes = LOOKS_OTHERWISE.test(value) || (!value.includes("\n") && value !== value.trim());
    return <Passage spans={shifted(spans, needsQuotes ? 1 : 0)}>{needsQuotes ? `"${value}"` : value}</Passage>;
  }
  const json = writeJson(value);
  const members = Array.isArray(value) || isJsonObject(value) ? Object.entries(value) : [];
  if (members.length === 0) return <span class="literal">{json}</span>;
  const isTooMuch = depth === 0 ? members.length > 1000 : depth >= LAID_OUT_DEPTH || json.length > LAID_OUT_CHARACTERS;
  if (isTooMuch) return <Passage>{json}</Passage>;

  const isList = Array.isArray(value);
  const pairs = members.map(([name, member]): Pair => {
    return [
      isList ? `${Number(name) + 1}.` : <MemberName of={name} />,
      <Value of={member} depth={depth + 1} spans={marks?.get(name)} />,
    ];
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

function Folded(props: { kind: string; of: readonly Pair[]; noun: string; shown?: number }) {
  const { kind, of: pairs, noun, shown = SHOWN_ITEMS } = props;
  const rest = pairs.slice(shown);
  return (
    <>
      <Pairs kind={kind} of={pairs.slice(0, shown)} />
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

/** What an offer or a grant covers. It follows "calls on". */
export function Reach({ of: terms }: { of: Pick<Remember, "resources" | "readable"> }) {
  const clauses = clausesOf(terms).map(({ before, values, after }, at) => (
    <>
      {at > 0 && "; "}
      {before} <Codes of={values} />
      {after}
    </>
  ));
  return <>{clauses.length > 0 ? clauses : "no resource"}</>;
}

/** What a person should know of an offer or a grant. */
export function Note({ of: { note } }: { of: Pick<Remember, "note"> }) {
  return note ? (
    <strong class="note warning">
      Note: <Text>{note}</Text>
    </strong>
  ) : null;
}

export function Resources({ of }: { of: readonly (Resource & { asks?: boolean })[] }) {
  // What asks comes first and is never folded away. Next comes what cannot be told.
  const rank = ({ asks, opaque }: (typeof of)[number]) => (asks ? 0 : opaque ? 1 : 2);
  const opaque = <strong class="warning">cannot be told for certain</strong>;
  const pairs = of
    .toSorted((a, b) => rank(a) - rank(b))
    .map(({ kind, value, access, asks }): Pair => {
      const shown = value === undefined ? opaque : <Passage>{value}</Passage>;
      const marked = (
        <div class="line">
          {shown} <Badge of="confirm">needs approval</Badge>
        </div>
      );
      return [access ? `${kind}, ${access}` : kind, asks ? marked : shown];
    });
  const shown = Math.max(SHOWN_ITEMS, of.filter(({ asks }) => asks).length);
  return <Folded kind="value" of={pairs} noun="resource" shown={shown} />;
}

/** In UTC, until the page's script puts it into the reader's own time. */
export function Time({ of }: { of: string }) {
  return <time datetime={of}>{`${of.slice(0, 10)} ${of.slice(11, 19)} UTC`}</time>;
}

/** The end of an id, which is the part that differs. */
export function shortId(id: string): string {
  return `${id.slice(0, 4)}…${id.slice(-8)}`;
}
