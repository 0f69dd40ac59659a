export type { Classification, Phase } from "../../schemas/actions.ts";
export { type Action, type Exposure, type Granted, spend } from "./action.ts";
export { double, fetchUrl, readFile, writeFile } from "./built-in-tools.ts";
export { type Domain, defineDomain, type Mediator, type MountedDomain } from "./domain.ts";
export { ActionDenied, ExecutionFailed, LimitExceeded, Linked } from "./errors.ts";
export type { FileBackend, FileOptions, FileRead, Files, FileWrite } from "./files/facade.ts";
export { type MemoryEntry, type MemoryFs, memoryFs } from "./files/facade.ts";
export {
  denyFiles,
  exactFile,
  type FilePolicyOptions,
  filesUnder,
  sensitiveFiles,
  workspaceFiles,
} from "./files/policies.ts";
export { type InvokeOptions, ToolHost, type ToolHostOptions } from "./host.ts";
export {
  domainUrls,
  exactUrl,
  type FetchOptions,
  type Network,
  type NetworkBackend,
  type NetworkFetch,
  type UrlPolicyOptions,
  urlsMatching,
  webFetch,
} from "./network.ts";
export { abstain, allow, deny, type Policy, type PolicyContext, type PolicyGrant } from "./policy.ts";
export {
  memorySessions,
  ownSessions,
  type SessionLoad,
  type SessionSave,
  type SessionStore,
  type Sessions,
  type StoredSession,
} from "./sessions.ts";
export {
  defineTool,
  type InputSchema,
  type NestedOptions,
  type Tool,
  type ToolContext,
  type ToolOutcome,
  type ToolSpec,
} from "./tool.ts";
export { type HostEvent, type HostLog, type LogOptions, type LogRecord, lineLog } from "./trail.ts";
