/** What every page's script adds. Without it all still works, but for signing and live changes. */
import { timeLeft } from "../time-left.ts";
import { guardForms } from "./forms.ts";
import { countSelected, useKeyboard } from "./inbox.ts";
import { keepLive } from "./live.ts";
import { manageKey, signAnswers } from "./signing.ts";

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
