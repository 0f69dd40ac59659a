import type { Context } from "hono";
import type { Child } from "hono/jsx";
import { version } from "#console-assets";
import type { SignIn } from "../../../schemas/people.ts";
import type { Key } from "../../../schemas/tenants.ts";
import { type Countersign, Refused as RefusedByApi } from "../../client/index.ts";
import type { CONSOLE_ROLES } from "../credentials/sign-in.ts";
import { Refused } from "../http/problem.ts";
import type { Service } from "../service.ts";

export type ConsoleRole = (typeof CONSOLE_ROLES)[number];

/** Who is signed in. */
export interface Visitor {
  /** An API key, or a person's sign-in in the shape of one. */
  readonly key: Key;
  readonly signIn?: SignIn | undefined;
  readonly tenant: string;
  readonly isFrozen: boolean;
  /** The API, as this key. A page has no other way to anything, so the API's role checks are the console's. */
  readonly api: Countersign;
}

/** One request for a page. */
export interface Visit extends Visitor {
  readonly c: Context;
  /** The part of the path that the page's `:id` stands for. */
  readonly id: string;
  /** A GET's query, or a POST's form. */
  readonly fields: URLSearchParams;
  /** The address of a page, from its path within the console. Fields with no value are left out. */
  href(path: string, query?: Record<string, string | number | undefined>): string;
  can(...roles: (ConsoleRole | "records")[]): boolean;
}

export interface View {
  readonly title: string;
  readonly body: Child;
  /** The tab that it belongs to. Its page's own path, if absent. */
  readonly tab?: string;
  /** One column, as for reading on a phone. */
  readonly isNarrow?: boolean;
  /** It stands between a person and their page, whose forms are then filled in again. */
  readonly interrupts?: boolean;
  readonly status?: 400 | 403 | 404 | 409 | 412 | 413 | 500 | 503 | undefined;
}

export interface Page {
  readonly method: "GET" | "POST";
  readonly path: string;
  /** Who is offered it. The API decides again on all that it asks for. */
  readonly roles: readonly ConsoleRole[];
  serve(visit: Visit): Promise<View | Response>;
}

export function get(path: string, roles: Page["roles"], serve: Page["serve"]): Page {
  return { method: "GET", path, roles, serve };
}

/** A change. `serve` answers with the page to go on to, or with a view that says what went wrong. */
export function post(path: string, roles: Page["roles"], serve: (visit: Visit) => Promise<string | View>): Page {
  const change: Page["serve"] = async (visit) => {
    const next = await serve(visit);
    return typeof next === "string" ? visit.c.redirect(next, 303) : next;
  };
  return { method: "POST", path, roles, serve: change };
}

export function assetOf(href: Visit["href"], name: string): string {
  return href(`/assets/${name}`, { v: version });
}

/** A field that was filled in, without the space around it. */
export function field({ fields }: Pick<Visit, "fields">, name: string): string | undefined {
  return fields.get(name)?.trim() || undefined;
}

/** A field of names with commas between them. */
export function names(visit: Visit, name: string): string[] | undefined {
  return field(visit, name)
    ?.split(",")
    .flatMap((each) => each.trim() || []);
}

/** The one header that the fields `header` and `header_value` give, if either is filled in. */
export function headersFrom(visit: Visit): Record<string, string> | undefined {
  const [name = "", value = ""] = [field(visit, "header"), field(visit, "header_value")];
  return name || value ? { [name]: value } : undefined;
}

export function unlessMissing<T>(pending: Promise<T>): Promise<T | undefined> {
  return pending.catch((error) =>
    error instanceof RefusedByApi && error.code === "not_found" ? undefined : Promise.reject(error),
  );
}

/** Whether the page itself, or the API behind it, refused what was asked. */
export function isRefused(error: unknown): error is Refused | RefusedByApi {
  return error instanceof Refused || error instanceof RefusedByApi;
}

/** The request's address as the browser has it. Behind a proxy that follows from a setting, and from no header. */
export function publicUrlOf(c: Context): URL {
  const { origin, pathname, search } = new URL(c.req.url);
  return new URL(((c.env as Service["env"]).PUBLIC_ORIGIN ?? origin) + pathname + search);
}
