import { JSON_LIMITS } from "./json.ts";

const KiB = 1024;
const MiB = 1024 * KiB;
const GiB = 1024 * MiB;
const MINUTE = 60;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

/** Every size, depth and rate that the service bounds. A refusal names its limit by one of these keys. */
export const LIMITS = {
  // Requests
  // Room for a file of 6 MiB in base64.
  call_body_bytes: 9 * MiB,
  other_body_bytes: 64 * KiB,
  ...JSON_LIMITS,
  batch_calls: 64,
  batch_resources_bytes: 4 * MiB,
  batch_outcomes: 256,
  local_reads: 128,
  evaluations_bytes: 256 * KiB,
  provenance_records: 256,
  resources: 2048,
  // They are stored in one row, and Cloudflare refuses a row of more than 2 MB.
  resources_bytes: MiB,
  operands: 8192,
  operands_bytes: 8 * MiB,
  resource_length: 8 * KiB,
  url_length: 64 * KiB,
  command_length: 512 * KiB,
  name_length: 256,
  message_length: 1024,
  list_items: 256,
  page_items: 1000,
  activity_items: 100,
  wait_seconds: 55,

  // Configuration
  configuration_bytes: 8 * MiB,
  included_files: 2000,
  included_bytes: 32 * MiB,
  include_depth: 16,
  include_entries: 100_000,
  environments: 32,
  tools: 2000,
  rules: 2000,
  counters: 256,
  counter_amount: 1e15,
  counter_keys_listed: 100,
  counter_rows_listed: 100_000,
  findings: 1000,
  condition_depth: 16,
  condition_nodes: 512,
  schema_nodes: 20_000,
  schema_steps: 10_000_000,
  pattern_length: 4096,
  rule_patterns: 2000,
  cel_length: 8 * KiB,
  cel_steps: 1_000_000,

  // Tenants
  keys: 500,
  // Room for as many groups as a session's claims can hold.
  key_bytes: 32 * KiB,
  // They are part of the head, which every isolate fetches twice in a lease.
  tenant_keys_bytes: 4 * MiB,
  signing_keys: 8,
  tenant_grants: 256,
  grant_bytes: 8 * KiB,
  tool_versions: 1_000_000,
  lease_seconds: 5 * MINUTE,

  // People
  identity_providers: 8,
  identity_provider_bytes: 32 * KiB,
  provider_bytes: 256 * KiB,
  provider_seconds: 5,
  provider_fetches: 5,
  provider_keys_seconds: HOUR,
  clock_skew_seconds: 30,
  // They go into a session's claims, beside its intent.
  person_groups_bytes: 24 * KiB,
  sign_ins: 100_000,
  passkeys: 100_000,
  person_passkeys: 16,
  person_sign_ins: 16,

  // The audit log
  audit_shards: 64,
  log_bytes: 9 * GiB,
  checkpoint_signatures: 16,
  // In one row, and a Worker may hold 32 beyond a page's size.
  record_bytes: 512 * KiB,
  recorded_releases: 10_000,

  // Subjects and their sessions
  // With `delegation_bytes`, in base64, about half of the 128 KB that Cloudflare allows for a request's headers.
  session_claims_bytes: 32 * KiB,
  groups: 1024,
  workspace_roots: 32,
  open_sessions: 10_000,
  open_challenges: 100,
  challenge_requirements: 128,
  requirements_bytes: 256 * KiB,
  quorum: 16,
  shown_bytes: 4 * KiB,
  edit_bytes: 256 * KiB,
  edits: 8,
  grants: 10_000,
  decision_reasons: 32,
  influences: 1000,
  delegations: 10_000,
  delegation_depth: 8,
  delegation_bytes: 16 * KiB,
  delegation_body_bytes: 256 * KiB,
  nesting_depth: 8,
  waiters: 1000,
  calls_per_minute: 1_000_000,
  audit_backlog: 100_000,
  audit_delay_seconds: 25,
  ledger_bytes: 8 * GiB,

  // Forgetting
  erasures: 1000,
  dropped_ranges: 1000,
  dropped_searched: 1_000_000,

  // Webhooks
  webhooks: 16,
  webhook_bytes: 16 * KiB,
  webhook_deliveries: 10_000,
  webhook_queue_bytes: 64 * MiB,
  delivery_seconds: 15,
  retry_after_seconds: 5 * MINUTE,
  delivery_log_seconds: 7 * DAY,
  callback_seconds: 5 * MINUTE,
  feeds: 4,
  feed_batch_events: 1000,
  feed_batch_characters: 512 * KiB,
  slack_length: 10_000,
  slack_body_bytes: 512 * KiB,

  // The MCP gateway
  servers: 64,
  server_bytes: 16 * KiB,
  gateway_message_bytes: 256 * MiB,
  gateway_notes: 1024,
  gateway_seconds: HOUR,

  // The tool host
  actions: 4096,
  action_characters: 512 * KiB,
  file_bytes: 16 * MiB,
  file_links: 40,
  response_bytes: 16 * MiB,
  fetch_seconds: 30,
  redirects: 10,

  // The command line
  replay_value_bytes: 256 * MiB,

  // Python
  python_code_length: 64 * KiB,
  python_output_length: 64 * KiB,
  python_result_bytes: 256 * KiB,
  python_value_bytes: 4 * MiB,
  python_snippets: 256,
  python_history_bytes: 8 * MiB,
  python_seconds: HOUR,
  python_start_seconds: 30,
  python_overhead_bytes: 256 * MiB,

  // Suggestions
  rejected_calls: 100_000,
  rejected_bytes: 64 * MiB,

  // Lifetimes
  authorization_seconds: 10 * MINUTE,
  sign_in_seconds: 4 * HOUR,
  fresh_sign_in_seconds: 5 * MINUTE,
  sign_in_link_seconds: 10 * MINUTE,
  sign_in_flow_seconds: 10 * MINUTE,
  terminal_code_seconds: MINUTE,
  login_seconds: 30 * DAY,
  key_seconds: 3660 * DAY,
  session_seconds: 30 * DAY,
  challenge_seconds: 7 * DAY,
  grant_seconds: 90 * DAY,
  record_seconds: 3660 * DAY,
  retention_seconds: 36_600 * DAY,
  window_seconds: 3660 * DAY,
} as const;

/**
 * The limits of the stored format, under which published schemas and expressions are compiled and run. They are part
 * of what a release means: a pattern that was skipped for its size must stay skipped. So they never change within a
 * version of the format. `LIMITS` may go below them, and not above.
 */
export const STORED_LIMITS = { json_depth: 64, schema_nodes: 20_000, pattern_length: 4096 } as const;

/** What holds where a tenant, policy or session says nothing. */
export const DEFAULTS = {
  lease: "10s",
  authorization_ttl: "60s",
  challenge_ttl: "15m",
  session_ttl: "8h",
  server_timeout: "5m",
  login_ttl: "24h",
  session_grant_ttl: "8h",
  permanent_grant_ttl: "24h",
  calls_per_minute: 6000,
  denials_per_minute: 60,
  budget_percent: 80,
  page_items: 100,
  activity_items: 30,
  python_seconds: 10,
  python_memory: 64 * MiB,
} as const;

export type LimitName = keyof typeof LIMITS;

/** A limit that was passed, as a refusal reports it. */
export interface Limit {
  readonly name: LimitName;
  readonly value: number;
}

export function limit(name: LimitName): Limit {
  return { name, value: LIMITS[name] };
}

/** The words for a passed limit, to follow the name of whatever passed it. */
export function pastLimit(name: LimitName): string {
  return `is past the limit ${name} (${LIMITS[name]})`;
}
