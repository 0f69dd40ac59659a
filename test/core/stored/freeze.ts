/**
 * Prints the corpus of this checkout. Add one for each release, and never write an old one again:
 *
 *   npx esbuild test/core/stored/freeze.ts --bundle --platform=node | node > test/core/stored/COMMIT.json.br
 */
import { brotliCompressSync } from "node:zlib";
import { checkConfiguration } from "../../../src/core/release/configuration.ts";
import { policyDocument, registryDocument } from "../../../src/core/release/release.ts";
import { canonicalJson } from "../../../src/lang/json/write.ts";
import { configurations } from "./configurations.ts";
import { decisionsOf } from "./corpus.ts";

const corpus = Object.entries(configurations()).map(([name, { calls, configuration }]) => {
  const checked = checkConfiguration(configuration);
  if (!checked.ok) throw new Error(`${name}: ${JSON.stringify(checked.errors).slice(0, 2000)}`);
  const registry = canonicalJson(registryDocument(checked.draft, 1, () => 1));
  const policy = canonicalJson(policyDocument(checked.draft, 1));
  return { name, registry, policy, calls, decisions: decisionsOf({ registry, policy, calls }) };
});
process.stdout.write(brotliCompressSync(JSON.stringify(corpus)));
