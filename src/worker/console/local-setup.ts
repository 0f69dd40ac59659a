import type { LocalSetup } from "../../../schemas/oversight.ts";
import type { Service } from "../service.ts";
import type { Visit } from "./visit.ts";

/** What `countersign serve` relies on, if that runs the service. */
export async function readLocalSetup(env: Service["env"]): Promise<LocalSetup | undefined> {
  const response = await env.LOCAL_SETUP?.fetch("http://serve/");
  return response?.ok ? response.json<LocalSetup>() : undefined;
}

/** The same, if the visitor is signed in to the tenant of `countersign serve`. */
export async function localSetupOf({ c, tenant }: Visit): Promise<LocalSetup | undefined> {
  const setup = await readLocalSetup(c.env);
  return setup?.tenant === tenant ? setup : undefined;
}
