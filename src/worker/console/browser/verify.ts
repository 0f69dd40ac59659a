/** An event's page: checks its inclusion proof here, with the verifier that the package exports. */
import { verifyInclusion } from "../../../audit/proofs.ts";

const card = document.querySelector("[data-proof]") as HTMLElement;
const key = document.getElementById("key") as HTMLInputElement;
const verdict = document.getElementById("verdict") as HTMLElement;

function say(tone: "allow" | "deny", text: string): void {
  verdict.className = `notice ${tone}`;
  verdict.textContent = text;
}

document.getElementById("verify")?.addEventListener("click", async () => {
  try {
    const result = await verifyInclusion(JSON.parse(card.dataset.proof ?? ""), { keys: key.value });
    if (!result.ok) return say("deny", `Not verified. ${result.fault.message}`);
    const { log, size } = result.checkpoint;
    const events = size.toLocaleString("en");
    say("allow", `Verified. The signed checkpoint of log ${log}, at ${events} events, holds this one.`);
  } catch {
    say("deny", "Not verified. This browser cannot check Ed25519 signatures.");
  }
});
