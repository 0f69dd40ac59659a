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
