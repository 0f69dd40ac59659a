/** Learns exceptions to a test of resources: commands, folders, hosts, recipients and names. */
import type { ResourcePredicate, Workspace } from "../../../schemas/resources.ts";
import { escapeStars, isLiteral } from "../../lang/glob.ts";
import { shellResources } from "../resources/kinds/command.ts";
import { byRoot, rootOf, styleOf } from "../resources/kinds/path.ts";
import { resourceKind } from "../resources/kinds.ts";
import { compileResourceTest } from "../resources/match.ts";
import { patternFault } from "../resources/patterns.ts";
import { type DerivedResource, isRead, isReadable, type Reading } from "../resources/resource.ts";
import { type Learner, type Narrowed, remember, Support, type ValidCall } from "./evidence.ts";

/** An exception that would cover a resource. */
interface Cover {
  readonly pattern: string;
  readonly field: "except" | "except_similar";
  /** The folders that the command may search. */
  readonly search?: string;
  /** It is only a guess until it has covered this many different things, of which this resource is `one`. */
  readonly variety?: { readonly least: number; readonly one: string };
  readonly caution?: string | undefined;
}

interface Candidate extends Cover {
  readonly support: Support;
  /** The texts of the wider covers, each of which would make this one needless. */
  readonly within: readonly string[];
  readonly varieties: Set<string>;
}

function textOf({ pattern, search }: Cover): string {
  return search === undefined ? pattern : `${pattern}, searching ${search}`;
}

const EVERYTHING = /^(\/?\*\*?|\*@\*)$/;
/** Each candidate is tried on every rejected resource, and nobody reviews a longer list. */
const MOST_TRIED = 200;
/** Nobody would write a longer pattern. */
const MOST_PATTERN_LENGTH = 200;

export class ResourceLearner implements Learner {
  readonly #predicate: ResourcePredicate;
  readonly #test: ReturnType<typeof compileResourceTest>;
  readonly #candidates = new Map<string, Candidate>();

  /** The predicate has `any`. */
  constructor(predicate: ResourcePredicate) {
    this.#predicate = predicate;
    this.#test = compileResourceTest(predicate);
  }

  learn(call: ValidCall): void {
    const supported = new Set<Candidate>();
    // A test that names particular things was written with care, and a wide exception could undo all of it.
    const mayWiden = this.#predicate.any?.some((pattern) => EVERYTHING.test(pattern));
    for (const resource of this.#test.select(call.resources, call.workspace).filter(isReadable)) {
      const covers = coversOf(resource, call.workspace)
        .slice(0, mayWiden ? undefined : 1)
        .filter((cover) => cover !== undefined)
        .filter(({ pattern }) => isWritable(resource.kind, pattern));
      for (const [at, cover] of covers.entries()) {
        const within = covers.slice(at + 1).map(textOf);
        const fresh = () => ({ ...cover, within, support: new Support(), varieties: new Set<string>() });
        const candidate = remember(this.#candidates, textOf(cover), fresh);
        if (cover.variety && !isVaried(candidate)) candidate.varieties.add(cover.variety.one);
        supported.add(candidate);
      }
    }
    for (const { support } of supported) support.add(call);
  }

  narrow(rejected: readonly ValidCall[], sessions: number): Narrowed {
    const refused = this.#askedAbout(rejected);
    const coversRefused = (covers: readonly Cover[]) => {
      const { select } = compileResourceTest(withExceptions(this.#predicate, covers));
      return refused.some(({ resources, workspace }) => select(resources, workspace).length < resources.length);
    };
    // A cover has all the calls of those within it, so it comes before them.
    const supported = [...this.#candidates.values()]
      .filter((candidate) => candidate.support.sessions.size >= sessions && isVaried(candidate))
      .sort((a, b) => b.support.calls - a.support.calls || a.within.length - b.within.length);

    const taken: Candidate[] = [];
    for (const candidate of supported.slice(0, MOST_TRIED)) {
      if (taken.some((other) => candidate.within.includes(textOf(other)))) continue;
      // Each folder that may be searched is open to each command, so these are tried together.
      const joint = taken.filter(({ field, search }) => field === "except_similar" && (search ?? candidate.search));
      if (!coversRefused([...joint, candidate])) taken.push(candidate);
    }
    const kept = taken.filter((each) => !taken.some((other) => isInFolder(each.pattern, other.pattern)));

    const resource = withExceptions(this.#predicate, kept);
    const test = compileResourceTest(resource);
    return {
      condition: { resource },
      exceptions: kept.map((each) => ({ text: textOf(each), support: each.support, caution: each.caution })),
      asks: ({ resources, workspace }) => test(resources, workspace) !== false,
    };
  }

  /** The different resources of these calls that the test asks about, by workspace. */
  #askedAbout(calls: readonly ValidCall[]) {
    const groups = new Map<string, { workspace: Workspace | undefined; resources: Map<string, DerivedResource> }>();
    for (const { resources, workspace } of calls) {
      const key = JSON.stringify(workspace ?? null);
      const group = groups.get(key) ?? { workspace, resources: new Map() };
      for (const each of this.#test.select(resources, workspace)) group.resources.set(JSON.stringify(each), each);
      if (group.resources.size > 0) groups.set(key, group);
    }
    return Array.from(groups.values(), ({ workspace, resources }) => ({
      workspace,
      resources: [...resources.values()],
    }));
  }
}

/**
 * Learns exceptions to a test of paths that takes in both reads and writes. If only reads were approved, the test is
 * split in two, and writes go on asking.
 */
export class PathLearner implements Learner {
  readonly #predicate: ResourcePredicate;
  readonly #reads: ResourceLearner;
  readonly #others: ResourceLearner;

  constructor(predicate: ResourcePredicate) {
    this.#predicate = predicate;
    this.#reads = new ResourceLearner(predicate);
    this.#others = new ResourceLearner(predicate);
  }

  learn(call: ValidCall): void {
    this.#reads.learn({ ...call, resources: call.resources.filter(isRead) });
    this.#others.learn({ ...call, resources: call.resources.filter((each) => !isRead(each)) });
  }

  narrow(rejected: readonly ValidCall[], sessions: number): Narrowed {
    const [reads, others] = [this.#reads.narrow(rejected, sessions), this.#others.narrow(rejected, sessions)];
    const onlyRead = reads.exceptions.filter(({ text }) => !others.exceptions.some((other) => other.text === text));
    if (onlyRead.length === 0) return others;
    const writing = { ...this.#predicate, ...others.condition.resource, access: "write" as const };
    const reading = {
      ...writing,
      except: [...(writing.except ?? []), ...onlyRead.map(({ text }) => text)],
      access: "read" as const,
    };
    const tests = [reading, writing].map(compileResourceTest);
    return {
      condition: { any: [{ resource: reading }, { resource: writing }] },
      exceptions: [...others.exceptions, ...onlyRead.map((each) => ({ ...each, text: `reading ${each.text}` }))],
      asks: ({ resources, workspace }) => tests.some((test) => test(resources, workspace) !== false),
    };
  }
}

function isVaried({ variety, varieties }: Candidate): boolean {
  return varieties.size >= (variety?.least ?? 0);
}

function withExceptions(predicate: ResourcePredicate, covers: readonly Cover[]): ResourcePredicate {
  const result = { ...predicate };
  for (const field of ["except", "except_similar", "may_search"] as const) {
    const added = covers.flatMap(
      (cover) => (field === "may_search" ? cover.search : cover.field === field && cover.pattern) || [],
    );
    if (added.length > 0) result[field] = [...new Set([...(result[field] ?? []), ...added])];
  }
  return result;
}

function isWritable(kind: string, pattern: string): boolean {
  return pattern.length <= MOST_PATTERN_LENGTH && !pattern.includes("\n") && patternFault(kind, pattern) === undefined;
}

function isInFolder(pattern: string, folder: string): boolean {
  return pattern !== folder && /[/\\]\*\*$/.test(folder) && pattern.startsWith(folder.slice(0, -2));
}

type Readable = DerivedResource & Reading;
/** The exact one, if there is one, and then wider and wider ones. */
type Covers = readonly (Cover | undefined)[];

function except(pattern: string | undefined, variety?: Cover["variety"]): Cover | undefined {
  return pattern === undefined ? undefined : { pattern, field: "except", ...(variety && { variety }) };
}

function coversOf(resource: Readable, workspace: Workspace | undefined): Covers {
  const { kind, value } = resource;
  if (kind === "command") return commandCovers(resource, workspace);
  if (!isLiteral(value) && kind !== "path" && kind !== "operand") return [];
  const { exactPattern, similarPattern } = resourceKind(kind);
  const similar = similarPattern?.(resource, styleOf(workspace), false);
  switch (kind) {
    case "path":
    case "operand": {
      const [file, folder] = [isLiteral(value) ? exactPattern(resource) : undefined, similar].map(
        (pattern) => pattern && inWorkspace(pattern, workspace),
      );
      return [except(file), except(folder, { least: 2, one: value })];
    }
    case "url":
      return [except(exactPattern(resource)), except(similar)];
    case "email": {
      const domain = value.slice(value.indexOf("@") + 1);
      return [
        except(exactPattern(resource)),
        PUBLIC_MAIL.test(domain) ? undefined : except(`*@${domain}`, { least: 3, one: value }),
      ];
    }
    default:
      return [except(exactPattern(resource))];
  }
}

/** Anyone can have an address at these. */
const PUBLIC_MAIL =
  /^(gmail|googlemail|outlook|hotmail|live|msn|yahoo|ymail|aol|icloud|me|mac|proton|protonmail|pm|gmx|web|mail|yandex|zoho|fastmail|hey|tuta|tutanota|qq|163|126|naver)\.(com?\.)?[a-z]+$/;

/** A command with a harmful word, or for which no `similar` offer is safe, gets no exception however often it is approved. */
function commandCovers(resource: Readable, workspace: Workspace | undefined): Covers {
  const { analysis = analysisOf(resource) } = resource;
  if (analysis?.similar === undefined || analysis.hazards) return [];
  const { similar, targets = [], runsAnyCode } = analysis;
  const words = resourceKind("command").exactPattern(resource);
  const exact = except(words && `${words} $`);
  const caution = runsAnyCode && "An interpreter: this covers any code that is given to it.";
  const wide: Cover = { pattern: similar, field: "except_similar", caution };
  if (targets.length === 0) return [exact && { ...exact, caution }, resource.analysis && wide];
  if (!targets.some(isRead)) return [exact];

  // The workspace's root is where secrets lie, so a search that takes it in always asks.
  const folders = new Set(targets.map((target) => (isRead(target) ? topFolderOf(target, workspace) : undefined)));
  const [folder] = folders;
  if (!resource.analysis || folders.size > 1 || folder === undefined) return [];
  const searching = { ...wide, caution: "A search reads every file there, a secret too." };
  return [
    undefined,
    { ...searching, search: `${folder}/**` },
    { ...searching, search: "*/**", variety: { least: 3, one: folder } },
  ];
}

/** The folder in the workspace's root under which a path lies. */
function topFolderOf({ value = "" }: DerivedResource, workspace: Workspace | undefined): string | undefined {
  return /^([\w-][\w.-]*)\//.exec(inWorkspace(value, workspace))?.[1];
}

/** For a tool that does not ask for `analyze`. */
function analysisOf(resource: Readable) {
  const [first] = shellResources(resourceKind("command").exactPattern(resource), undefined, "posix", { analyze: true });
  return first?.analysis;
}

/** Writes a pattern from the workspace's root, so that it holds in every checkout. The root's own files stand for no more. */
function inWorkspace(pattern: string, workspace: Workspace | undefined): string {
  const separator = styleOf(workspace) === "posix" ? "/" : "\\";
  const roots = byRoot(workspace).flatMap((each) => rootOf(each) ?? []);
  const start = roots.map((root) => escapeStars(root) + separator).find((root) => pattern.startsWith(root));
  if (start === undefined) return pattern;
  const relative = pattern.slice(start.length).replaceAll(separator, "/");
  return relative === "**" ? "*" : relative;
}
