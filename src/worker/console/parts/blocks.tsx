/** The small pieces that pages are built from. Fields keep what was typed into them when their page comes back. */
import type { Child } from "hono/jsx";
import { field, type View, type Visit } from "../visit.ts";

type Tone = "allow" | "confirm" | "deny" | "plain";

const TONES: Readonly<Record<Exclude<Tone, "plain">, readonly string[]>> = {
  allow: ["allow", "approved", "used", "active", "open", "live", "delivered", "succeeded"],
  confirm: ["confirm", "pending", "high", "untrusted", "private", "deprecated", "opaque"],
  deny: [
    "deny",
    "rejected",
    "critical",
    "destructive",
    "failed",
    "failing",
    "dropped",
    "disabled",
    "revoked",
    "retired",
    "error",
  ],
};

export function toneOf(word: string): Tone {
  return (["allow", "confirm", "deny"] as const).find((tone) => TONES[tone].includes(word)) ?? "plain";
}

/** One of the service's own words, in its colour. */
export function Badge({ of, children }: { of: string; children?: Child }) {
  return <span class={`badge ${toneOf(of)}`}>{children ?? of.replaceAll("_", " ")}</span>;
}

/** A page whose heading is its title. */
export function titled(title: string, ...parts: Child[]): View {
  return { title, body: <div class="stack">{[<h1>{title}</h1>, ...parts]}</div> };
}

export function Notice({ tone, children }: { tone: Tone; children: Child }) {
  return (
    <p class={`notice ${tone}`} role="status">
      {children}
    </p>
  );
}

export function Card({ title, children }: { title: string; children: Child }) {
  return <section class="card stack">{[<h2>{title}</h2>, children]}</section>;
}

export function Empty({ title, children }: { title: string; children?: Child }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

/** Rows in a card, or what is said when there are none. */
export function Rows({ rows, empty }: { rows: readonly Child[]; empty: Child }) {
  return <div class="card flush">{rows.length > 0 ? <ul class="rows">{rows as Child}</ul> : empty}</div>;
}

export type Pair = readonly [name: Child, value: Child];

export function Pairs({ kind, of }: { kind: string; of: readonly Pair[] }) {
  return (
    <dl class={kind}>
      {of.map(([name, value]) => (
        <div>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** Names and values. One with no value is left out. */
export function Facts({ of }: { of: Readonly<Record<string, Child>> }) {
  const given = Object.entries(of).filter(([, value]) => value !== undefined && value !== false);
  return <Pairs kind="facts" of={given} />;
}

/** A button that changes something, and first asks `confirm`. Its children are the form's hidden fields. */
export function Act(props: { label: string; action: string; confirm: string; tone?: string; children?: Child }) {
  return (
    <form method="post" action={props.action} data-confirm={props.confirm}>
      {props.children}
      <button type="submit" class={props.tone ?? "danger"}>
        {props.label}
      </button>
    </form>
  );
}

export function More({ href, children }: { href: string | undefined; children?: Child }) {
  return href ? (
    <a class="button more" href={href}>
      {children ?? "More"}
    </a>
  ) : null;
}

export function Unpublished() {
  return (
    <Empty title="Nothing is published">
      Every call is denied until you run <code>countersign apply</code>.
    </Empty>
  );
}

export interface Named {
  readonly visit: Pick<Visit, "fields">;
  readonly name: string;
  readonly label: string;
  /** Its form was refused because of it. */
  readonly isFaulty?: boolean;
}

type Typed = Named & { placeholder?: string; required?: boolean; type?: "password"; autocomplete?: "off" };

/** The focus also brings the field into view, wherever on the page its form is. */
function marks(isFaulty: boolean | undefined) {
  return isFaulty ? { "aria-invalid": "true", autofocus: true } : {};
}

export function Input({ visit, name, label, isFaulty, ...more }: Typed) {
  return (
    <label>
      {label}
      <input
        name={name}
        value={field(visit, name)}
        autocapitalize="none"
        spellcheck={false}
        {...marks(isFaulty)}
        {...more}
      />
    </label>
  );
}

export function TextArea({ visit, name, label, isFaulty, ...more }: Typed & { rows: number }) {
  return (
    <label>
      {label}
      <textarea class="mono" name={name} autocapitalize="none" spellcheck={false} {...marks(isFaulty)} {...more}>
        {field(visit, name)}
      </textarea>
    </label>
  );
}

/**
 * Enter in a field presses its form's first button, which must not give a verdict. Outside a dialog this one does
 * nothing. A disabled one would not serve: from a checkbox, Chromium goes on to the next.
 */
export function NoDefaultButton() {
  return <button type="submit" formmethod="dialog" hidden />;
}

/** `of` has the values, or their words by value. With `blank`, the first option has those words and no value. */
export function Select(
  props: Named & { of: readonly string[] | Readonly<Record<string, string>>; otherwise?: string; blank?: string },
) {
  const { visit, name, label, isFaulty, of, otherwise, blank } = props;
  const options = Array.isArray(of) ? of.map((value) => [value, value]) : Object.entries(of);
  const chosen = field(visit, name) ?? otherwise;
  return (
    <label>
      {label}
      <select name={name} {...marks(isFaulty)}>
        {blank && <option value="">{blank}</option>}
        {options.map(([value, words]) => (
          <option value={value} selected={value === chosen}>
            {words}
          </option>
        ))}
      </select>
    </label>
  );
}

/** Without `ticked`, the boxes are as they were sent. */
export function Choices(props: Named & { of: readonly string[]; ticked?: readonly string[] | undefined }) {
  const { visit, name, label, isFaulty, of: values, ticked = visit.fields.getAll(name) } = props;
  return (
    <fieldset class="line">
      <legend>{label}</legend>
      {values.map((value) => (
        <label class="choice">
          <input type="checkbox" name={name} value={value} checked={ticked.includes(value)} {...marks(isFaulty)} />{" "}
          {value}
        </label>
      ))}
    </fieldset>
  );
}
