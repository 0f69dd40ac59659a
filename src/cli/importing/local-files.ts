/** Tells whether an argument that is named like a path is a file on this machine. An API's routes are called paths too. */
import type { ListedTool } from "../../mcp/tools.ts";
import { type Guess, type TextArgument, wordsOf } from "./arguments.ts";

/** `stated`: the server says that it is a local file. `likely`: only names say so. `unknown`: nothing says. */
export type Locality = "stated" | "likely" | "unknown" | "elsewhere";

const LOCAL = /\b(local(ly)?|on (the )?disk|on (this|your|the user's) (machine|computer))\b/i;
const FILE_SYSTEM = /\b(allowed director(y|ies)|file ?system|working directory|workspace root)\b/i;
const FILE = /\b(files?|file ?(name|path)s?|dirs?|director(y|ies)|folders?|cwd|workdir|repo path)\b/i;

const NO_FILE =
  /\b(end ?points?|base url|(api|url|uri|request|route|http|resource|json|x|key|field|secret|object) ?paths?|json pointer|dot notation)\b|["'`\s]\/(rest|api|v\d+)\//i;
const STORES =
  "s3|dropbox|(google|one) ?drive|gdrive|sharepoint|nextcloud|webdav|s?ftp|hdfs|dbfs|gist|gitlab|bitbucket";
const PLACES = "bucket|container|pod|sandbox|vault|wiki|cloud|drive";
const OTHER_STORE = new RegExp(`\\b(remote|${STORES}|(in|inside|within|on) (the |an? |your )?(${PLACES}))\\b`, "i");
/** Beside one of these arguments, a path lies in what that argument names. */
const HOLDER = /^(.* )?(repo|repository|bucket|container|pod|sandbox|drive|gist|site)( id| name| slug)?$|^project id$/;

/** The words by which an argument's own name or description says that it is no file on this machine. */
function saysElsewhere({ name, description }: TextArgument): string | undefined {
  const text = `${name}: ${description}`;
  // "The local file to put in the bucket" is local, and "the remote path for the local file" is not.
  const [head = ""] = text.split(LOCAL);
  return (NO_FILE.exec(head) ?? OTHER_STORE.exec(head))?.[0].trim();
}

/** Only a server of local files speaks of the directories that it is allowed, and not in each of its tools. */
export function speaksOfAllowedDirectories(description: unknown): boolean {
  return typeof description === "string" && /\ballowed director(y|ies)\b/i.test(description);
}

/** What the argument says of itself comes first, then the arguments beside it, then the tool, and then its server. */
export function guessLocality(
  argument: TextArgument,
  tool: ListedTool,
  args: readonly TextArgument[],
  servesFiles: boolean,
): Guess<Locality> {
  const own = `${argument.name}: ${argument.description}`;
  const toolName = wordsOf(tool.name).join(" ");
  const ofTool = `${toolName}: ${tool.description ?? ""}`;
  const said = (value: Locality, words: RegExp, text: string, where: string) => {
    const found = words.exec(text)?.[0];
    return found === undefined ? undefined : { value, because: `${where} says "${found}"` };
  };

  const elsewhere = saysElsewhere(argument);
  if (elsewhere) return { value: "elsewhere", because: `the argument says "${elsewhere}"` };
  const local = said("stated", LOCAL, own, "the argument");
  if (local) return local;
  const holder = args.find(({ name }) => HOLDER.test(name));
  if (holder) return { value: "elsewhere", because: `it seems to lie in ${holder.pointer}` };

  const { format } = argument.schema;
  const stated =
    (/^(file-|directory-)?path$/.test(String(format)) ? { because: `its format is ${format}` } : undefined) ??
    said("stated", FILE_SYSTEM, own, "the argument") ??
    said("stated", FILE_SYSTEM, ofTool, "the tool") ??
    (servesFiles ? { because: "its server speaks of allowed directories" } : undefined);
  const store = said("elsewhere", OTHER_STORE, ofTool, "the tool");
  // A tool that speaks of both may move files between the two, so rules must see its paths.
  if (store) return stated || LOCAL.test(ofTool) ? { value: "likely", because: "the tool has local files too" } : store;
  if (stated) return { value: "stated", because: stated.because };
  const [summary = ""] = ofTool.split(/\.\s|\n/);
  return (
    said("likely", FILE, own, "the argument") ??
    said("likely", FILE, summary, "the tool") ?? { value: "unknown", because: "nothing says so" }
  );
}
