/** Any JSON value, as `layOut` has arranged it. */
import { type DiffRun, layOut, type Member, type Shown } from "../../../core/approval/shown.ts";
import { counted } from "../../../core/counted.ts";
import { writeJson } from "../../../lang/json/write.ts";
import { type Pair, Pairs } from "./blocks.tsx";
import { Crlf, Folded, Passage, shifted, Text } from "./text.tsx";

const LOOKS_OTHERWISE = /^(true|false|null|-?\d[\d.e+-]*|\[\]|\{\}|\s+|".*")$/s;
const SHOWN_NAME_CHARACTERS = 100;
/** The unchanged lines that stay in view on each side of a change. */
const CONTEXT_LINES = 3;
/** Of lines that a diff removes or adds together. */
const SHOWN_LINES = 40;

export function Value({ of: value }: { of: unknown }) {
  return <LaidOut of={layOut(value)} />;
}

/** The members of the outermost object are never folded, so none can be hidden behind the others. */
export function LaidOut({ of: shown, depth = 0 }: { of: Shown; depth?: number }) {
  switch (shown.type) {
    case "json": {
      const json = writeJson(shown.value);
      return json.length > 64 ? <Passage reading="words">{json}</Passage> : <Literal json={json} />;
    }
    case "text": {
      const { value, reading, spans } = shown;
      if (value === "") return <span class="muted">an empty text</span>;
      // The number 500 and the text "500" are different arguments.
      const needsQuotes = LOOKS_OTHERWISE.test(value) || (!value.includes("\n") && value !== value.trim());
      return (
        <Passage reading={reading} spans={shifted(spans, needsQuotes ? 1 : 0)}>
          {needsQuotes ? `"${value}"` : value}
        </Passage>
      );
    }
    case "amount": {
      const json = writeJson(shown.value);
      return (
        <div class="line">
          <strong class="amount">{shown.amount}</strong>
          {json !== shown.amount && <small>sent as {json}</small>}
        </div>
      );
    }
    case "edit":
      return (
        <div class="passage diff">
          {shown.changes.map((change, at, { length }) => (
            <Lines of={change} isFirst={at === 0} isLast={at === length - 1} />
          ))}
          {shown.hasCrlf && <Crlf />}
        </div>
      );
    case "members": {
      const pairs = shown.members.map(
        (each): Pair => [<Name of={each.name} />, <LaidOut of={each.shown} depth={depth + 1} />],
      );
      const isList = Array.isArray(shown.value);
      const isNumbered = isList && (depth < 3 || shown.members.every((each) => each.shown.type !== "members"));
      const kind = depth >= 8 ? "value deep deeper" : isNumbered ? "value items" : depth >= 3 ? "value deep" : "value";
      return depth > 0 ? (
        <Folded kind={kind} of={pairs} noun={isList ? "item" : "field"} />
      ) : (
        <Pairs kind={kind} of={pairs} />
      );
    }
  }
}

function Literal({ json }: { json: string }) {
  return (
    <span class="literal">
      <Text reading="words">{json}</Text>
    </span>
  );
}

/** The model chooses names too. One that could pass for another is quoted, and a long one folds. */
function Name({ of: name }: { of: Member["name"] }) {
  if (typeof name === "number") return <>{name}.</>;
  if (typeof name !== "string") return <>{[<Name of={name[0]} />, " → ", <Name of={name[1]} />]}</>;
  const shown = /^$|^[ "]| $| {2}|→/.test(name) ? `"${name}"` : name;
  return name.length > SHOWN_NAME_CHARACTERS ? <Passage>{shown}</Passage> : <Text>{shown}</Text>;
}

const STYLES = { kept: ["div", "  "], removed: ["del", "− "], added: ["ins", "+ "] } as const;

/** One run of a diff. A long one folds, and says how much of what is folded. */
function Lines({ of: { type, lines }, isFirst, isLast }: { of: DiffRun; isFirst: boolean; isLast: boolean }) {
  const [Tag, sign] = STYLES[type];
  const block = (some: readonly string[]) =>
    some.length > 0 && (
      <Tag>
        <Text keepsLines reading="code">
          {sign + some.join(`\n${sign}`)}
        </Text>
      </Tag>
    );
  const head = type !== "kept" ? SHOWN_LINES : isFirst ? 0 : CONTEXT_LINES;
  const tail = type === "kept" && !isLast ? CONTEXT_LINES : 0;
  const folded = lines.slice(head, Math.max(head, lines.length - tail));
  if (folded.length <= CONTEXT_LINES) return <>{block(lines)}</>;
  return (
    <>
      {block(lines.slice(0, head))}
      <details>
        <summary>Show {counted(folded.length, type === "kept" ? "unchanged line" : `more ${type} line`)}</summary>
        {block(folded)}
      </details>
      {block(lines.slice(head + folded.length))}
    </>
  );
}
