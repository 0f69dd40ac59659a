/** Forms that come back when they are refused: with what was typed, and with the fault told in their own words. */
import type { Child } from "hono/jsx";
import type * as v from "valibot";
import type { Json } from "../../../../schemas/json.ts";
import { PROBLEMS, refusal } from "../../../../schemas/problems.ts";
import { parseJson } from "../../../lang/json/parse.ts";
import { expectFormat } from "../../http/input.ts";
import { Refused } from "../../http/problem.ts";
import { field, get, isRefused, type Page, post, type View, type Visit } from "../visit.ts";
import { type Named, Notice } from "./blocks.tsx";
import { Text } from "./text.tsx";

/** Why a form was refused, by its page or by the API. */
export interface Fault {
  readonly status: View["status"];
  readonly detail: string;
  /** A JSON Pointer into the request. */
  readonly path: string | undefined;
}

/** Any error but a refusal is thrown on. */
export function faultOf(error: unknown): Fault {
  if (!isRefused(error)) throw error;
  const [code, { path }] =
    error instanceof Refused ? [error.refusal.refused, error.refusal] : [error.code, error.problem];
  return { status: PROBLEMS[code][0] as View["status"], detail: error.message, path };
}

/** A form's fields by name, each with its label and the JSON Pointer to where it goes in the request. */
export class Form<Name extends string> {
  readonly #fields: Readonly<Record<Name, readonly [label: string, path: string]>>;

  constructor(fields: Readonly<Record<Name, readonly [label: string, path: string]>>) {
    this.#fields = fields;
  }

  json(visit: Visit, name: Name): Json | undefined {
    const text = field(visit, name);
    if (text === undefined) return undefined;
    const parsed = parseJson(text);
    if (parsed.ok) return parsed.value;
    const path = this.#fields[name][1];
    throw new Refused(refusal("invalid_json", `The form's ${path} must be JSON. ${parsed.error.message}`, { path }));
  }

  /** Checks the request that was made of the fields, as the API will. */
  check<Format extends v.GenericSchema>(format: Format, request: unknown): v.InferOutput<Format> {
    return expectFormat(format, request, "The form");
  }

  /** For drawing it: `at` gives a field's properties, and `notice` is the fault, after the words `consequence`. */
  draw(visit: Visit, fault?: Fault, consequence?: string): { at(name: Name): Named; notice: Child } {
    const entries = Object.entries(this.#fields) as [Name, readonly [string, string]][];
    const [faulty, [label, path] = []] = entries.find(([, [, path]]) => `${fault?.path}/`.startsWith(`${path}/`)) ?? [];
    const said = fault && (label && path ? reworded(fault, label, path) : fault.detail);
    return {
      at: (name) => ({ visit, name, label: this.#fields[name][0], isFaulty: name === faulty }),
      notice: said && (
        <Notice tone="deny">
          {consequence} <Text>{said}</Text>
        </Notice>
      ),
    };
  }
}

/** The API's sentence starts with the place in the request, as a pointer or as a bare name. The label takes its place. */
function reworded({ detail, path: whole = "" }: Fault, label: string, path: string): string {
  const starts = [`The form's ${whole} `, `The body's ${whole} `, `${whole.slice(1)} `];
  const start = starts.find((each) => detail.startsWith(each));
  const within = whole.slice(path.length + 1);
  const part = /^\d+$/.test(within) ? `, item ${Number(within) + 1},` : within && `, at ${within},`;
  return start ? `“${label}”${part} ${detail.slice(start.length)}` : `“${label}”: ${detail}`;
}

/** A view, under a notice of what went wrong. */
export function withNotice(view: View, status: View["status"], notice: Child): View {
  return { ...view, status, body: [<Notice tone="deny">{notice}</Notice>, view.body] };
}

/**
 * A button on the page `from`. `change` answers with the address to go on to. If it is refused, `from` comes back under
 * the reason. The browser is then at the button's address, so a reload there leads to `from` too.
 */
export function action(from: Page, path: string, change: (visit: Visit) => Promise<string>): Page[] {
  return [
    post(path, from.roles, async (visit) => {
      try {
        return await change(visit);
      } catch (error) {
        const { status, detail } = faultOf(error);
        const view = await from.serve(visit);
        if (view instanceof Response) throw error;
        return withNotice({ tab: from.path, ...view }, status, ["Nothing was changed. ", <Text>{detail}</Text>]);
      }
    }),
    get(path, from.roles, async ({ c, id, href }) => c.redirect(href(from.path.replace(":id", id)), 303)),
  ];
}
