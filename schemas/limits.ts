const KiB = 1024;
const MiB = 1024 * KiB;

/** Every size, depth and rate that the service bounds. A refusal names its limit by one of these keys. */
export const LIMITS = {
  call_body_bytes: 4 * MiB,
  json_depth: 64,
  schema_nodes: 20_000,
  schema_steps: 10_000_000,
  pattern_length: 4096,
  cel_length: 8 * KiB,
  cel_steps: 1_000_000,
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
