/** The table of programs, whole. */
import { BUILTINS } from "./builtins.ts";
import { FILE_PROGRAMS } from "./files.ts";
import { GIT } from "./git.ts";
import { lists, type Programs } from "./program.ts";
import { TEXT_PROGRAMS } from "./text.ts";
import { TOOLS } from "./tools.ts";

export const PROGRAMS: Programs = { ...BUILTINS, ...TEXT_PROGRAMS, ...FILE_PROGRAMS, ...GIT, ...TOOLS };

/**
 * Programs whose `--version` runs nothing of the project's. Not so cargo, go, pnpm and yarn, which may first fetch or
 * run the version that the project names, nor pytest, which loads plugins, nor psql, whose wrapper reads the server's settings.
 */
const TELL_VERSION =
  "awk bash cat clang cmake curl diff docker fd find g++ gcc git grep java jq ls make node npm perl php python " +
  "rg ruby ruff sed sort tar uv wget zsh";

export const VERSION_QUERIES: ReadonlySet<string> = new Set([
  ...TELL_VERSION.split(" ").map((program) => `${program} --version`),
  ...["java -version", "node -v", "npm -v", "python -V", "ruby -v", "git version"],
]);

const HARMFUL_VERBS =
  "add apply clean clear cp create delete deploy destroy distclean drop exec flush i install kill login merge mv prune " +
  "publish purge push put redeploy reinstall release remove reset restart rm rmi send stop sync terminate uninstall " +
  "unpublish update upgrade upload wipe";

/** A subcommand or a target that a grant must spell, whichever the program: `deploy`, `db:drop`, `publishPlugins`. */
export function isHarmfulVerb(word: string): boolean {
  return /^\w[\w:-]*$/.test(word) && word.split(/[:_-]|[A-Z]\w*/).some((part) => lists(HARMFUL_VERBS, part));
}

/** Likewise an option that forces or deletes, or the address of another server. */
export const HARMFUL_WORD = /^--(clean|clear|delete|force|install|prune|push)\b|^(--[\w-]+=)?https?:\/\//;

/** Options that keep a program from acting. An offer keeps them, so that a yes to a rehearsal is none to the real thing. */
export const REHEARSALS = /^(-h|--help|--version|--check|--just-print|--recon|--simulate|--dry-?run(=.*)?)$/;
