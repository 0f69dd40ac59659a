/** Part of a list. While `cursor` is present more may follow: pass it to the method that gave this page. */
export interface Page<Item> {
  items: Item[];
  cursor?: string | undefined;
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
