import { join } from "node:path";
import { fileURLToPath } from "node:url";

const DATA = fileURLToPath(new URL("../../../shared/data", import.meta.url));

/** A path inside the third-party test data, which is kept beside the repository in `../shared/data`. */
export function dataPath(...segments: string[]): string {
  return join(DATA, ...segments);
}
