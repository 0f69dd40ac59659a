/** A search's days are the reader's own, as its times are. A link that came with days keeps its sender's zone. */
const zone = document.querySelector<HTMLInputElement>("[data-own-zone]");
if (zone) {
  zone.value = new Intl.DateTimeFormat().resolvedOptions().timeZone;
  (document.getElementById("zone") as HTMLElement).textContent = zone.value;
}
