/** Fills in the parts of a page that may be slow to make. Each is the element with the same id on another page. */

/** Over HTTP/1.1 a browser keeps six connections to a host, and slow parts must leave some for the next click. */
const AT_ONCE = 4;

export function loadDeferred(): void {
  const parts = [...document.querySelectorAll<HTMLElement>("[data-deferred]")];
  for (const part of parts) part.textContent = "Checking…";
  const loadRest = async () => {
    for (let part = parts.shift(); part; part = parts.shift()) await load(part);
  };
  for (let started = 0; started < AT_ONCE; started++) void loadRest();
}

async function load(part: HTMLElement): Promise<void> {
  const text = await fetch(part.dataset.deferred ?? "", { redirect: "manual" })
    .then((response) => response.text())
    .catch(() => "");
  const loaded = new DOMParser().parseFromString(text, "text/html").getElementById(part.id);
  if (loaded) part.replaceWith(loaded);
  else part.textContent = "This could not be checked. Reload to try again.";
}
