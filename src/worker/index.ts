import { createApp } from "./app.ts";

export { AuditLog } from "../../durable-objects/audit-log/audit-log.ts";
export { Counter } from "../../durable-objects/counter/counter.ts";
export { Inbox } from "../../durable-objects/inbox/inbox.ts";
export { Ledger } from "../../durable-objects/ledger/ledger.ts";
export { Tenant } from "../../durable-objects/tenant/tenant.ts";

export { createApp };
export default createApp();
