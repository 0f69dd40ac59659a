/** The small pieces that pages are built from. */
import type { Child } from "hono/jsx";

export type Tone = "allow" | "confirm" | "deny" | "plain";

const TONES: Readonly<Record<Exclude<Tone, "plain">, readonly string[]>> = {
  allow: ["allow", "approved", "used", "active", "open", "live", "delivered", "succeeded"],
  confirm: ["confirm", "pending", "high", "untrusted", "private", "deprecated", "opaque"],
  deny: ["deny", "rejected", "critical", "destructive", "failed", "dropped", "disabled", "revoked", "retired", "error"],
};

export function toneOf(word: string): Tone {
  return (["allow", "confirm", "deny"] as const).find((tone) => TONES[tone].includes(word)) ?? "plain";
}

/** One of the service's own words, in its colour. */
export function Badge({ of, children }: { of: string; children?: Child }) {
  return <span class={`badge ${toneOf(of)}`}>{children ?? of.replaceAll("_", " ")}</span>;
}

export function Notice({ tone, children }: { tone: Tone; children: Child }) {
  return (
    <p class={`notice ${tone}`} role="status">
      {children}
    </p>
  );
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

/** Names and values. One with no value is left out. */
export function Facts({ of }: { of: Readonly<Record<string, Child>> }) {
  const given = Object.entries(of).filter(([, value]) => value !== undefined && value !== false);
  return (
    <dl class="facts">
      {given.map(([name, value]) => (
        <div>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** A button that changes something, and first asks `confirm`. */
export function Act(props: {
  action: string;
  confirm?: string;
  tone?: string;
  fields?: Record<string, string | number>;
  children: Child;
}) {
  return (
    <form method="post" action={props.action} data-confirm={props.confirm}>
      {Object.entries(props.fields ?? {}).map(([name, value]) => (
        <input type="hidden" name={name} value={value} />
      ))}
      <button type="submit" class={props.tone ?? "danger"}>
        {props.children}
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
