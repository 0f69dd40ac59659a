/** Policies about files. A path here is absolute or starts at the root, and is compared with the one that links lead to. */
import type { Access, Workspace } from "../../../schemas/resources.ts";
import { compileResourceTest } from "../../core/resources/match.ts";
import { abstain, allow, deny, expectPatterns, type Policy, type PolicyGrant } from "../policy.ts";
import type { FileRead, FileWrite } from "./facade.ts";
import { allRoots, below, canonicalPath } from "./paths.ts";

type FilePolicy = Policy<FileRead | FileWrite>;
type Covers = (path: string, workspace: Workspace) => boolean;

export interface FilePolicyOptions {
  /** Only reads, or only writes. Both, if absent. */
  access?: Access | undefined;
}

/** Allows every file in the workspace, under any of its roots. */
export function workspaceFiles(options?: FilePolicyOptions): FilePolicy {
  const covers: Covers = (path, workspace) =>
    allRoots(workspace).some((root) => below(root, path, workspace) !== undefined);
  return allowing("workspace-files", "path within the root", options, covers);
}

/** Allows every file in a directory and below it. `/work` does not cover `/work2`. */
export function filesUnder(directory: string, options?: FilePolicyOptions): FilePolicy {
  expectPath(directory);
  const covers: Covers = (path, workspace) => below(canonicalPath(directory, workspace), path, workspace) !== undefined;
  return allowing("files-under", `path within ${directory}`, options, covers);
}

/** Allows one file. */
export function exactFile(file: string, options?: FilePolicyOptions): FilePolicy {
  expectPath(file);
  const covers: Covers = (path, workspace) => below(canonicalPath(file, workspace), path, workspace) === "";
  return allowing("exact-file", `path is ${file}`, options, covers);
}

/** Denies the files that match any of a rule's path patterns, whatever else allows them. */
export function denyFiles(patterns: readonly string[], options?: FilePolicyOptions): FilePolicy {
  const predicate = `path matches ${patterns.join(" or ")}`;
  return marking("deny-files", patterns, options, deny("This file is not for tools.", predicate));
}

/** Counts what is read from the files that match any of these patterns as `sensitive`. It allows nothing. */
export function sensitiveFiles(patterns: readonly string[]): FilePolicy {
  const answer = abstain("The file is sensitive.", `path matches ${patterns.join(" or ")}`);
  return marking("sensitive-files", patterns, { access: "read" }, { ...answer, classification: "sensitive" });
}

function actionsFor({ access }: FilePolicyOptions = {}): FilePolicy["actions"] {
  if (access === undefined) return ["fs.read", "fs.write"];
  if (access !== "read" && access !== "write") throw new TypeError("The access must be read or write.");
  return [`fs.${access}`];
}

function allowing(name: string, predicate: string, options: FilePolicyOptions = {}, covers: Covers): FilePolicy {
  const [yes, no] = [allow("The policy covers this file.", predicate), abstain("It is another file.", predicate)];
  return {
    name,
    actions: actionsFor(options),
    evaluate: ({ resource }, { workspace }) => (covers(resource.value, workspace) ? yes : no),
  };
}

function marking(
  name: string,
  patterns: readonly string[],
  options: FilePolicyOptions | undefined,
  answer: PolicyGrant,
): FilePolicy {
  expectPatterns("path", patterns);
  const matches = compileResourceTest({ kind: "path", any: [...patterns] });
  const otherwise = abstain("It is another file.", answer.predicate);
  return {
    name,
    phase: "inbound",
    actions: actionsFor(options),
    evaluate({ resource, askedPath, realPath }, { workspace }) {
      // Any of a file's names can be the one that is guarded, and a disk may ignore letter case, as on macOS.
      const names = Array.from(new Set([resource.value, askedPath, realPath]), (value) => ({ kind: "path", value }));
      return matches(names, { ...workspace, case_sensitive: false }) === false ? otherwise : answer;
    },
  };
}

function expectPath(path: string): void {
  if (!/^[^~]/.test(path)) throw new TypeError("A path must not be empty or start with ~: write it in full.");
}
