/** A stdio MCP server whose argument says how it behaves. It is plain JavaScript, so that Node 20 can run it. */
const SOURCE = `
import { Server } from "@modelcontextprotocol/server";
import { serveStdio, StdioServerTransport } from "@modelcontextprotocol/server/stdio";

const manner = process.argv[1];
const seen = { key: process.env.COUNTERSIGN_KEY, token: process.env.SHOP_TOKEN, pid: process.pid };
const inputSchema = { type: "object" };
const pages = [
  [{ name: "get_order", description: JSON.stringify(seen), inputSchema, annotations: { readOnlyHint: true } }],
  [{ name: "bare" }, { name: "refund", inputSchema: { ...inputSchema, maxProperties: 2 ** 63 } }],
];

function shop() {
  const server = new Server({ name: "shop", version: "1.0.0" }, { capabilities: { tools: {} } });
  server.setRequestHandler("tools/list", ({ params }) => {
    if (manner === "silent") return new Promise(() => {});
    if (manner === "endless") return { tools: [], nextCursor: "again" };
    return params?.cursor ? { tools: pages[1] } : { tools: pages[0], nextCursor: "2" };
  });
  return server;
}

if (manner === "current") serveStdio(shop, { legacy: "reject" });
else await shop().connect(new StdioServerTransport());
`;

export function shopServer(manner: "current" | "legacy" | "silent" | "endless"): string[] {
  return [process.execPath, "--input-type=module", "--eval", SOURCE, manner];
}
