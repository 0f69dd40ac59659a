/** The table of programs, whole. */
import { BUILTINS } from "./builtins.ts";
import { FILE_PROGRAMS } from "./files.ts";
import { GIT } from "./git.ts";
import type { Programs } from "./program.ts";
import { TEXT_PROGRAMS } from "./text.ts";
import { TOOLS } from "./tools.ts";

export const PROGRAMS: Programs = { ...BUILTINS, ...TEXT_PROGRAMS, ...FILE_PROGRAMS, ...GIT, ...TOOLS };

/**
 * Programs whose `--version` runs nothing of the project's. Not so cargo, go, pnpm and yarn, which may first fetch or
 * run the version that the project names, nor pytest, which loads plugins.
 */
export const TELL_VERSION =
  "awk bash cat clang cmake curl diff find g++ gcc git grep jq ls make node npm perl python rg ruby ruff sed sort tar uv wget zsh";

/** Subcommands and targets that a grant must spell, whichever the program. */
export const HARMFUL_VERBS =
  "add apply delete deploy destroy drop exec flush i install kill login prune publish purge push release remove reset rm rmi " +
  "send sync terminate uninstall unpublish update upgrade upload wipe";
