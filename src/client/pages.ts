import type { Connection } from "./connection.ts";

/** Part of a list. While `cursor` is present more may follow: pass it to the method that gave this page. */
export interface Page<Item> {
  items: Item[];
  cursor?: string | undefined;
}

type Query = Record<string, string | number | undefined>;

export function withQuery(path: string, query: Query): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value !== undefined) search.set(name, `${value}`);
  return `${search}` ? `${path}?${search}` : path;
}

export function listPage<Item>(connection: Connection, path: string, query: Query): Promise<Page<Item>> {
  return connection.send("GET", withQuery(path, query), { expect: ({ items }) => Array.isArray(items) });
}

/**
 * Walks a list through all of its pages.
 *
 * @example
 * for await (const key of paginate((cursor) => countersign.listKeys(cursor))) console.log(key.name);
 */
export async function* paginate<Item>(list: (cursor?: string) => Promise<Page<Item>>): AsyncGenerator<Item> {
  let cursor: string | undefined;
  do {
    const page = await list(cursor);
    yield* page.items;
    cursor = page.cursor;
  } while (cursor !== undefined);
}
