/** An event's page: checks its inclusion proof here, with the verifier that the package exports. */
import { verifyInclusion } from "../../../audit/proofs.ts";

const card = document.querySelector("[data-proof]") as HTMLElement;
const key = document.getElementById("key") as HTMLInputElement;
const verdict = document.getElementById("verdict") as HTMLElement;

function say(tone: "allow" | "deny" | "plain", text: string): void {
  verdict.className = `notice ${tone}`;
  verdict.textContent = text;
}

async function check(keys: string): Promise<Parameters<typeof say>> {
  try {
    const result = await verifyInclusion(JSON.parse(card.dataset.proof ?? ""), { keys });
    if (!result.ok) return ["deny", `Not verified. ${result.fault.message}`];
    const { log, size } = result.checkpoint;
    const events = size.toLocaleString("en");
    return ["allow", `Verified. The signed checkpoint of log ${log}, at ${events} events, holds this one.`];
  } catch {
    return ["deny", "Not verified. This browser cannot check Ed25519 signatures."];
  }
}

// A verdict is about one key. It goes when that is edited, and is not shown if that was edited during the check.
key.addEventListener("input", () => say("plain", "Not checked with this key. Press Verify."));

document.getElementById("verify")?.addEventListener("click", async () => {
  const checked = key.value;
  const result = await check(checked);
  if (key.value === checked) say(...result);
});
