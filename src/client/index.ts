export type { ActionRecord, Classification } from "../../schemas/actions.ts";
export type {
  CallHistory,
  CallQuery,
  KeyHolder,
  ListedSession,
  LoggedCall,
  SessionQuery,
} from "../../schemas/activity.ts";
export type { Alert } from "../../schemas/alerts.ts";
export type { EventPage, EventQuery, EventType, LoggedEvent } from "../../schemas/audit.ts";
export type { OutcomeResult } from "../../schemas/backlog.ts";
export type {
  Decision,
  DecisionReason,
  OutcomeReport,
  ProvenanceClaim,
  ReasonCode,
  Receipt,
  RecordedOutcome,
  Verification,
} from "../../schemas/calls.ts";
export type { Challenge, ChallengeStatus, NewResponse, Offer, Requirement } from "../../schemas/challenges.ts";
export type {
  Configuration,
  PolicyDocument,
  Publication,
  RegistryDocument,
  Release,
  ToolDeclaration,
  ToolDefinition,
} from "../../schemas/configuration.ts";
export type { CounterUsage } from "../../schemas/counters.ts";
export type { Delegation } from "../../schemas/delegations.ts";
export type { Change, Edit } from "../../schemas/edits.ts";
export type { ConditionTrace, Evaluation, RuleTrace } from "../../schemas/evaluation.ts";
export type { ListedGrant, Person, Remember, RevokedGrant } from "../../schemas/grants.ts";
export type { Json, JsonObject } from "../../schemas/json.ts";
export type { AuditKey, CheckpointNews, Log, Proof, ProofQuery } from "../../schemas/logs.ts";
export type { SessionOverview, SignInLink, Summary } from "../../schemas/oversight.ts";
export type { Passkey } from "../../schemas/passkeys.ts";
export type {
  CreatedIdentityProvider,
  EndedSignIns,
  IdentityProvider,
  NewIdentityProvider,
  SignIn,
} from "../../schemas/people.ts";
export type { PolicyCondition, PolicyRule } from "../../schemas/policy.ts";
export type { Finding, Problem, ProblemCode } from "../../schemas/problems.ts";
export type { RecordLine, RecordPage, RecordText } from "../../schemas/records.ts";
export type { Resource, Workspace } from "../../schemas/resources.ts";
export type { Scope } from "../../schemas/scope.ts";
export type { NewServer, Server, ServerDrift } from "../../schemas/servers.ts";
export type {
  Intent,
  NewInfluence,
  NewSession,
  RecordedInfluence,
  SessionRequest,
  SessionState,
  Subject,
} from "../../schemas/sessions.ts";
export type { Erasure } from "../../schemas/subjects.ts";
export type {
  CreatedKey,
  CreatedTenant,
  Key,
  NewKey,
  NewTenant,
  Role,
  Settings,
  SettingsChange,
  Tenant,
} from "../../schemas/tenants.ts";
export type { CreatedWebhook, Delivery, NewWebhook, Webhook } from "../../schemas/webhooks.ts";
export { type ExportOptions, type Page, paginate } from "./administration.ts";
export { type Socket, type WaitOptions, webSockets } from "./challenges.ts";
export type { ConnectionOptions, Listener, RequestOptions } from "./connection.ts";
export {
  Countersign,
  type CountersignOptions,
  type GrantFilter,
  type GrantTerms,
  type InboxFilter,
  type PresentedCall,
} from "./countersign.ts";
export { ApprovalPending, type ChallengeLink, CountersignError, Denied, type ErrorCode, Refused } from "./errors.ts";
export type { AssertOptions, HostRunOptions, HostSession } from "./host-session.ts";
export {
  type Approved,
  type Arguments,
  type AuthorizeOptions,
  type CallOptions,
  type EditOptions,
  type ProposedCall,
  type Report,
  type RunOptions,
  Session,
  type SessionOptions,
} from "./session.ts";
