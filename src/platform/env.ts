/** The Worker's bindings, as wrangler.toml declares them. */
export interface Env {
  readonly TENANT: DurableObjectNamespace;
  readonly LEDGER: DurableObjectNamespace;
  readonly AUDIT_LOG: DurableObjectNamespace;
  readonly INBOX: DurableObjectNamespace;
  /** Only a policy with a tenant-wide counter needs it. */
  readonly COUNTER?: DurableObjectNamespace;
  readonly SNAPSHOTS: KVNamespace;
  readonly ROOT_KEY?: string;
  readonly MASTER_SECRET?: string;
  /** Lets webhooks go to loopback. Only `countersign serve` and the tests bind it. */
  readonly LOOPBACK_WEBHOOKS?: boolean;
  /** Answers with a `LocalSetup`. Only `countersign serve` binds it. */
  readonly LOCAL_SETUP?: Fetcher;
  readonly COUNTERSIGN_LOG?: string;
  readonly OTEL_EXPORTER_OTLP_ENDPOINT?: string;
  readonly OTEL_EXPORTER_OTLP_HEADERS?: string;
  readonly OTEL_SERVICE_NAME?: string;
}

export function masterSecretOf({ MASTER_SECRET: master }: Env): string {
  if (!master) throw new Error("MASTER_SECRET is not set.");
  return master;
}
