import { WrongUse } from "../command.ts";
import type { Variables } from "./runtime.ts";

const NAMES = ["COUNTERSIGN_LOG", "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_HEADERS", "OTEL_SERVICE_NAME"];

/**
 * The variables that turn on logs and traces, and nothing else of the environment.
 *
 * @throws WrongUse for a value that the Worker could make nothing of.
 */
export function telemetrySettings(env: NodeJS.ProcessEnv): Variables {
  const { COUNTERSIGN_LOG: log, OTEL_EXPORTER_OTLP_ENDPOINT: endpoint } = env;
  if (log && log !== "info") throw new WrongUse("COUNTERSIGN_LOG must be info, or not set.");
  if (endpoint && !(/^https?:\/\//i.test(endpoint) && URL.canParse(endpoint))) {
    throw new WrongUse("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL, such as http://127.0.0.1:4318.");
  }
  return Object.fromEntries(NAMES.flatMap((name) => (env[name] ? [[name, env[name]]] : [])));
}
