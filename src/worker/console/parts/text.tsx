/** How users' and models' text is shown: as text, in its true order, with nothing in it unseen and nothing cut. */
import type { Child } from "hono/jsx";
import type { Remember } from "../../../../schemas/grants.ts";
import type { Resource } from "../../../../schemas/resources.ts";
import { type Span, splitAt } from "../../../core/approval/asking.ts";
import { clausesOf } from "../../../core/approval/reach.ts";
import { plainLines, type Reading } from "../../../core/approval/shown.ts";
import { counted } from "../../../core/counted.ts";
import { UNSEEN } from "../../../core/visible.ts";
import { Badge, type Pair, Pairs } from "./blocks.tsx";

/** What is shown of a long text before its fold. A dot would stop at a carriage return, and fold a short text. */
const SHOWN = /^(?:[^\n]{0,400}\n){0,5}[^\n]{0,400}/u;
const SHOWN_CHARACTERS = 500;
const SHOWN_ITEMS = 8;
/** A longer text gets no elements within it, which would cost a page many times its size. */
const MARKED_CHARACTERS = 20_000;

const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\u{10800}-\u{10fff}\u{1e800}-\u{1efff}]/u.source;
const RIGHT_TO_LEFT_WORD = new RegExp(`(${RIGHT_TO_LEFT}(?:[\\u200c\\u200d]?${RIGHT_TO_LEFT})*)`, "u");
const STARTS_RIGHT_TO_LEFT = new RegExp(`^\\s*${RIGHT_TO_LEFT}`, "u");
const OTHER_LETTER = new RegExp(`(?!${RIGHT_TO_LEFT})\\p{L}`, "gu");

interface TextProps {
  readonly children: string;
  /** Line breaks and tabs are left as they are. */
  readonly keepsLines?: boolean;
  readonly reading?: Reading;
  /** The parts that made a call ask. */
  readonly spans?: readonly Span[];
}

/** Its direction cannot reorder the text around it, and no line's can reorder another's. */
export function Text({ children: text, keepsLines = false, reading = "prose", spans = [] }: TextProps) {
  const pieces = splitAt(text, spans).map((piece) => {
    if (text.length > MARKED_CHARACTERS) return withCodes(piece, keepsLines, (code) => code).join("");
    const marked = (part: string) => withCodes(part, keepsLines, (code) => <mark title={UNSEEN_TITLE}>{code}</mark>);
    if (reading === "words") return apart(piece, RIGHT_TO_LEFT_WORD, marked, () => true);
    return reading === "prose" && keepsLines ? apart(piece, /([^\n]+)/, marked, isRightToLeft) : marked(piece);
  });
  const asks = (piece: Child) => (
    <strong class="asks" title="This part needs approval">
      {piece}
    </strong>
  );
  return (
    <bdi
      dir={reading === "prose" && !keepsLines ? undefined : "ltr"}
      class={reading === "prose" && keepsLines ? "by-line" : undefined}
    >
      {pieces.map((piece, at) => (at % 2 === 1 ? asks(piece) : piece))}
    </bdi>
  );
}

const UNSEEN_TITLE = "A character that is not visible";

/** A line of code may start with a Hebrew word too, so most of the letters must agree. */
function isRightToLeft(line: string): boolean {
  const count = (letters: RegExp) => line.match(letters)?.length ?? 0;
  return STARTS_RIGHT_TO_LEFT.test(line) && 3 * count(OTHER_LETTER) < count(/\p{L}/gu);
}

/** Sets apart, to read from the right, each match of `parts` that `turns`. */
function apart(text: string, parts: RegExp, show: (part: string) => Child, turns: (part: string) => boolean): Child {
  return text
    .split(parts)
    .map((part, at) => (at % 2 === 1 && turns(part) ? <span dir="rtl">{show(part)}</span> : show(part)));
}

function withCodes(text: string, keepsLines: boolean, mark: (code: string) => Child): Child[] {
  const parts: Child[] = [];
  let from = 0;
  for (const { 0: character, index } of text.matchAll(UNSEEN)) {
    if (keepsLines && (character === "\n" || character === "\t")) continue;
    const code = `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`;
    parts.push(text.slice(from, index), mark(code));
    from = index + character.length;
  }
  return [...parts, text.slice(from)];
}

type TextTag = "p" | "code" | "span" | "strong";

/** A `Text` that fills an element of its own. */
export function TextIn({ tag: Tag, class: kind, children }: { tag: TextTag; class?: string; children: string }) {
  return (
    <Tag class={kind}>
      <Text reading={Tag === "code" ? "words" : "prose"}>{children}</Text>
    </Tag>
  );
}

/** What a person wrote for others to read, such as a rule's message or an approver's. */
export function Message({ children: text }: { children: string }) {
  return (
    <span class="message">
      <Text keepsLines>{text.replaceAll("\r\n", "\n").trim()}</Text>
    </span>
  );
}

/** A text of any length. What is folded away says how long it is. */
export function Passage({ children: value, reading = "prose", spans = [] }: Omit<TextProps, "keepsLines">) {
  const { text, hasCrlf } = plainLines({ value, reading });
  const start = [...(SHOWN.exec(text.slice(0, 2 * SHOWN_CHARACTERS))?.[0] ?? "")].slice(0, SHOWN_CHARACTERS).join("");
  const rest = text.slice(start.length);
  const before = spans.filter(([from]) => from < start.length);
  const after = shifted(
    spans.filter(([, to]) => to > start.length),
    -start.length,
  );
  return (
    <div class="passage">
      <Text keepsLines reading={reading} spans={before}>
        {start}
      </Text>
      {rest && (
        <details>
          <summary>
            Show the other {counted(rest.length, "character")}
            {after.length > 0 && ", of which some need approval"}
          </summary>
          <Text keepsLines reading={reading} spans={after}>
            {rest}
          </Text>
        </details>
      )}
      {hasCrlf && <Crlf />}
    </div>
  );
}

export function Crlf() {
  return <small class="note">Lines end with CRLF.</small>;
}

export function shifted(spans: readonly Span[], by: number): Span[] {
  return spans.map(([from, to]) => [Math.max(0, from + by), to + by]);
}

/** Pairs, of which all but the first few are folded. */
export function Folded(props: { kind: string; of: readonly Pair[]; noun: string; shown?: number }) {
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
      Note: <Message>{note}</Message>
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
      const shown = value === undefined ? opaque : <Passage reading="words">{value}</Passage>;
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
