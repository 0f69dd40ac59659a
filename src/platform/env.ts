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
  /** Set only while `MASTER_SECRET` is being rotated. */
  readonly PREVIOUS_MASTER_SECRET?: string;
  /** How long a ledger may keep the events of allowed calls. `countersign serve` does not bind it. */
  readonly AUDIT_DELAY_SECONDS?: number | string;
  /** Lets webhooks go to loopback. Only `countersign serve` with no public URL, and the tests, bind it. */
  readonly LOOPBACK_WEBHOOKS?: boolean;
  /** Answers with a `LocalSetup`. Only `countersign serve` binds it. */
  readonly LOCAL_SETUP?: Fetcher;
  /** Where people reach the service, whatever a request says. Only `serve --public-url` binds this and the next three. */
  readonly PUBLIC_ORIGIN?: string;
  /** The ranges of `--allow-private`. The runtime connects to no other private address. */
  readonly PRIVATE_RANGES?: readonly string[];
  /** Takes a host, and answers whether it has only such other addresses. */
  readonly IS_PRIVATE?: Fetcher;
  /** The network without that rule, for the operator's own collector. */
  readonly COLLECTOR?: Fetcher;
  readonly COUNTERSIGN_LOG?: string;
  readonly OTEL_EXPORTER_OTLP_ENDPOINT?: string;
  readonly OTEL_EXPORTER_OTLP_HEADERS?: string;
  readonly OTEL_SERVICE_NAME?: string;
}
