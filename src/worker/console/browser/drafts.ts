/**
 * Keeps what a person entered in a form, for this tab and this key, and puts it back after they had to sign in or met an
 * error. A box comes back by its value and never by its place, and whatever comes back is in view.
 */

type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;

const INTERRUPTED = "interrupted";

function controlsOf(form: HTMLFormElement): Control[] {
  return [...form.querySelectorAll<Control>("input[name]:not([type=hidden], [type=password]), select, textarea")];
}

function isBox(control: Control): control is HTMLInputElement {
  return control.type === "checkbox" || control.type === "radio";
}

function entriesOf(form: HTMLFormElement): [string, string][] {
  const sent = controlsOf(form).filter((control) => !control.disabled && (!isBox(control) || control.checked));
  return sent.map(({ name, value }) => [name, value]);
}

function restore(form: HTMLFormElement, draft: URLSearchParams): void {
  for (const control of controlsOf(form)) {
    // A group of checkboxes with none ticked leaves nothing in a draft.
    if (!draft.has(control.name) && control.type !== "checkbox") continue;
    const property = isBox(control) ? "checked" : "value";
    const value = isBox(control) ? draft.getAll(control.name).includes(control.value) : draft.get(control.name);
    if (Reflect.get(control, property) === value) continue;
    Reflect.set(control, property, value);
    control.closest("details")?.toggleAttribute("open", true);
  }
}

export function keepDrafts(): void {
  const { visitor, interrupts } = document.body.dataset;
  if (interrupts !== undefined) {
    sessionStorage.setItem(INTERRUPTED, "");
    return;
  }
  const wasInterrupted = sessionStorage.getItem(INTERRUPTED) !== null;
  sessionStorage.removeItem(INTERRUPTED);
  const [arrival] = performance.getEntriesByType("navigation") as PerformanceNavigationTiming[];

  for (const form of document.querySelectorAll<HTMLFormElement>("form[method=post]")) {
    if (controlsOf(form).length === 0) continue;
    // A query can fill a form in, and the rest of its page then answers that query and no other.
    const name = `${visitor} ${form.getAttribute("action")} ${location.search}`;
    // A selection also lasts while its owner looks into one call and comes back.
    const resumes = wasInterrupted || (form.matches(".inbox") && arrival?.type !== "navigate");
    const draft = sessionStorage.getItem(name);
    if (resumes && draft !== null) restore(form, new URLSearchParams(draft));
    const save = () => sessionStorage.setItem(name, String(new URLSearchParams(entriesOf(form))));
    for (const event of ["input", "submit"]) form.addEventListener(event, save);
    save();
  }
}
