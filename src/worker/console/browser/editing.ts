/** The editable arguments on a challenge's page. */

function changedIn(form: HTMLFormElement): boolean {
  const fields = form.querySelectorAll<HTMLInputElement | HTMLTextAreaElement>("[data-was]");
  const changed = Array.from(fields, (field) => field.classList.toggle("changed", field.value !== field.dataset.was));
  return changed.includes(true);
}

/** Marks the fields that were changed, so that the button says what it will do. */
export function markChanges(form: HTMLFormElement): void {
  form.addEventListener("input", () => changedIn(form));
  changedIn(form);
}

/**
 * The digest that a signature over the form's edit must cover. The page does not hold the whole arguments, so the
 * service reads the form. If that fails the answer is signed without it, and is refused with what was typed.
 */
export async function editDigestOf(form: HTMLFormElement): Promise<string | undefined> {
  if (!changedIn(form)) return undefined;
  const body = new URLSearchParams([...new FormData(form), ["sign_edit", ""]] as string[][]);
  const response = await fetch(form.action, { method: "POST", body, redirect: "manual" }).catch(() => undefined);
  return (response?.ok && (await response.text())) || undefined;
}
