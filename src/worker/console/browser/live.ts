/** Keeps a page up to date, by fetching it again and taking over what has changed. */

const POLL_MS = 1500;

export async function keepLive(region: HTMLElement): Promise<void> {
  let wake = () => {};
  document.addEventListener("visibilitychange", () => wake());
  for (;;) {
    await new Promise<void>((resolve) => {
      wake = resolve;
      setTimeout(resolve, POLL_MS);
    });
    if (document.hidden) continue;
    const response = await fetch(region.dataset.poll ?? "", { redirect: "manual" }).catch(() => undefined);
    // The sign-in has ended, or what the page shows is gone. The page itself then says which.
    if (response?.type === "opaqueredirect" || response?.status === 404) return location.reload();
    const text = response?.ok ? await response.text().catch(() => undefined) : undefined;
    region.classList.toggle("offline", text === undefined);
    if (text === undefined) continue;

    const fresh = new DOMParser().parseFromString(text, "text/html");
    if (fresh.querySelector<HTMLElement>("[data-status]")?.dataset.status !== region.dataset.status)
      return location.reload();
    for (const part of region.querySelectorAll("[data-live]")) {
      const next = fresh.getElementById(part.id);
      if (next && !next.isEqualNode(part)) part.replaceWith(next);
    }
    const [list, next] = [document, fresh].map((each) => each.getElementById("challenges"));
    if (list && next) merge(list, next);
  }
}

/** Nothing may move under a finger: a new item goes last, and one that has gone stays in its place, struck out. */
function merge(list: HTMLElement, fresh: HTMLElement): void {
  const ids = new Set(Array.from(fresh.children, ({ id }) => id));
  for (const item of list.querySelectorAll(":scope > :not(.gone)")) {
    if (ids.has(item.id)) continue;
    item.classList.add("gone");
    const box = item.querySelector("input");
    if (box)
      Object.assign(box, { checked: false, disabled: true }).dispatchEvent(new Event("change", { bubbles: true }));
    const note = Object.assign(document.createElement("span"), { className: "left", textContent: "No longer waiting" });
    item.querySelector("[data-left]")?.replaceWith(note);
  }
  for (const item of [...fresh.children]) {
    const shown = document.getElementById(item.id);
    if (!shown) list.append(item);
    // A call that was pushed onto the next page for a while is still waiting.
    else if (shown.classList.contains("gone")) shown.replaceWith(item);
  }
}
