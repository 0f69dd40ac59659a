/** The inbox's selection and keys, and the sections of a challenge's form. */

export function countSelected(form: HTMLFormElement): void {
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
export function useKeyboard(form: HTMLFormElement): void {
  // The focus itself is lost when someone else answers its call.
  let current: Element | null = null;
  form.addEventListener("focusin", ({ target }) => {
    current = (target as Element).closest("#challenges > *") ?? current;
  });
  document.addEventListener("keydown", ({ key, target, ctrlKey, metaKey, altKey }) => {
    if (ctrlKey || metaKey || altKey) return;
    if (key === "j" || key === "k") {
      const items = [...form.querySelectorAll("#challenges > *")];
      const at = current ? items.indexOf(current) : -1;
      const ahead = key === "j" || at < 0 ? items.slice(at + 1) : items.slice(0, at).reverse();
      const next = ahead.find((item) => !item.classList.contains("gone"));
      next?.querySelector("a")?.focus({ preventScroll: true });
      next?.scrollIntoView({ block: "nearest" });
    }
    const focused = current?.contains(document.activeElement) ? current : undefined;
    if (key === "Enter" && target instanceof HTMLInputElement) focused?.querySelector("a")?.click();
    if (key === "x") focused?.querySelector("input")?.click();
    if (key === "a" || key === "r") form.querySelector<HTMLElement>(`[data-key=${key}]`)?.click();
  });
}

/** What cannot be seen is no part of an answer: a closed Remember is not sent, and a message keeps its section open. */
export function sendOnlyWhatShows(form: HTMLFormElement): void {
  const update = () => {
    for (const section of form.querySelectorAll("details")) {
      if (!section.open && section.querySelector("textarea")?.value) section.open = true;
      for (const control of section.querySelectorAll<HTMLInputElement>("input, select"))
        control.disabled = !section.open;
    }
  };
  // Sooner than the toggle event, which may come after a press that follows at once.
  new MutationObserver(update).observe(form, { subtree: true, attributeFilter: ["open"] });
  update();
}
