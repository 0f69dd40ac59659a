// Stands in for the ledgers: it hands each batch to the service's own AuditLog object by one RPC, as a drain does.
export default {
  async fetch(request, env) {
    const [, tenant, chain] = new URL(request.url).pathname.split("/");
    const name = { home: { tenant, shards: 1 }, place: { shard: 0, part: 0 } };
    const batch = { chain, lines: await request.text() };
    return Response.json(await env.AUDIT_LOG.getByName(`${tenant}/0.0`).append(name, batch));
  },
};
