/** What every page's script adds. Without it all still works, but for signing and live changes. */
import { timeLeft } from "../time-left.ts";
import { countSelected, sendOnlyWhatShows, useKeyboard } from "./answering.ts";
import { loadDeferred } from "./deferred.ts";
import { keepDrafts } from "./drafts.ts";
import { markChanges } from "./editing.ts";
import { keepLive } from "./live.ts";
import { enrolOnSubmit } from "./passkeys.ts";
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
// A page that the browser kept for Back is as old as it was left.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
tick();
setInterval(tick, 1000);

function enhance<Found extends HTMLElement>(selector: string, ...enhancements: ((element: Found) => unknown)[]): void {
  const element = document.querySelector<Found>(selector);
  if (element) for (const enhancement of enhancements) enhancement(element);
}

// A browser may refuse its storage, or have none left. The rest must still work.
try {
  keepDrafts();
} catch (error) {
  reportError(error);
}
loadDeferred();
enhance("[data-poll]", keepLive);
enhance<HTMLFormElement>(".answer", sendOnlyWhatShows, markChanges);
enhance<HTMLFormElement>(".inbox", countSelected, useKeyboard);
enhance<HTMLFormElement>("[data-signs]", signAnswers);
enhance("[data-signing]", manageKey);
enhance<HTMLFormElement>("[data-enrols]", enrolOnSubmit);
