/** How long a sent form holds back the next. A person who stopped the page's loading can then try again. */
const HELD_MS = 5000;

/** Asks a form's question, and lets no double press send a change twice. It runs before a form's own listeners. */
export function guardForms(): void {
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
