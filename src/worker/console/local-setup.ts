import type { LocalSetup } from "../../../schemas/oversight.ts";
import type { Service } from "../service.ts";
import type { Visit } from "./visit.ts";

/** What `countersign serve` relies on, if that runs the service and this is its own tenant. */
export async function localSetupOf({ c, tenant }: Visit): Promise<LocalSetup | undefined> {
  const response = await (c.env as Service["env"]).LOCAL_SETUP?.fetch("http://serve/");
  const setup = response?.ok ? await response.json<LocalSetup>() : undefined;
  return setup?.tenant === tenant ? setup : undefined;
}
