/** What every page's script adds. Without it all still works, but for signing and live changes. */
import { timeLeft } from "../time-left.ts";
import { manageKey, signAnswers } from "./signing.ts";

/** How long a sent form holds back the next. A person who stopped the page's loading can then try again. */
const HELD_MS = 5000;

/** Asks a form's question, and lets no double press send a change twice. It runs before a form's own listeners. */
function guardForms(): void {
  let heldUntil = 0;
  const guard = (event: SubmitEvent) => {
    const { method, dataset } = event.target as HTMLFormElement;
    if (method !== "post") return;
    const isIdle = event.submitter?.getAttribute("formmethod") === "dialog";
    if (isIdle || Date.now() < heldUntil || (dataset.confirm && !confirm(dataset.confirm))) {
      event.preventDefault();
      event.stopPropagation();
    } else heldUntil = Date.now() + HELD_MS;
  };
  document.addEventListener("submit", guard, { capture: true });
}

function countSelected(form: HTMLFormElement): void {
  const update = () => {
    const selected = form.querySelectorAll(":checked").length;
    for (const label of form.querySelectorAll("[data-selected]"))
      label.textContent = selected === 0 ? "selected" : String(selected);
    for (const button of form.querySelectorAll<HTMLButtonElement>("[data-key]")) button.disabled = selected === 0;
  };
  form.addEventListener("change", update);
  update();
}

/** An answer takes two keys, `x` and then `a` or `r`, so that one stray press decides nothing. */
function useKeyboard(form: HTMLFormElement): void {
  document.addEventListener("keydown", ({ key, target, ctrlKey, metaKey, altKey }) => {
    if (ctrlKey || metaKey || altKey) return;
    const items = [...form.querySelectorAll<HTMLElement>("#challenges > :not(.gone)")];
    const at = items.findIndex((item) => item.contains(document.activeElement));
    if (key === "j" || key === "k") {
      const next = items[Math.max(0, at + (key === "j" ? 1 : -1))];
      next?.querySelector("a")?.focus({ preventScroll: true });
      next?.scrollIntoView({ block: "nearest" });
    }
    if (key === "Enter" && target instanceof HTMLInputElement) items[at]?.querySelector("a")?.click();
    if (key === "x") items[at]?.querySelector("input")?.click();
    if (key === "a" || key === "r") form.querySelector<HTMLElement>(`[data-key=${key}]`)?.click();
  });
}

const POLL_MS = 1500;

/** Fetches the page again and again, and takes over what has changed. */
async function keepLive(region: HTMLElement): Promise<void> {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (document.hidden) continue;
    const response = await fetch(region.dataset.poll ?? "").catch(() => undefined);
    // Only the way to the sign-in page redirects.
    if (response?.redirected) return location.reload();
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
  list.append(...[...fresh.children].filter(({ id }) => !document.getElementById(id)));
}

const dates = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
});
const deadlines = new WeakMap<HTMLElement, number>();

function tick(): void {
  for (const element of document.querySelectorAll<HTMLElement>("[data-left]")) {
    const deadline = deadlines.get(element) ?? Date.now() + Number(element.dataset.left);
    deadlines.set(element, deadline);
    element.textContent = timeLeft(deadline - Date.now());
  }
}

for (const time of document.querySelectorAll("time")) {
  time.title = time.textContent;
  time.textContent = dates.format(new Date(time.dateTime));
}

guardForms();

// Reloading a page that a form led to must not send the form again.
history.replaceState(null, "");
tick();
setInterval(tick, 1000);

function enhance<Found extends HTMLElement>(selector: string, ...enhancements: ((element: Found) => unknown)[]): void {
  const element = document.querySelector<Found>(selector);
  if (element) for (const enhancement of enhancements) enhancement(element);
}

enhance("[data-poll]", keepLive);
enhance<HTMLFormElement>(".inbox", countSelected, useKeyboard);
enhance<HTMLFormElement>("[data-signs]", signAnswers);
enhance("[data-signing]", manageKey);
