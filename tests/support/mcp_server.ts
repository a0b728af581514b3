// The least of an MCP server over stdio: one tool, `lookup`.

import { createInterface } from "node:readline";
import process from "node:process";

const TOOL = { name: "lookup", description: "Looks up a note.", inputSchema: { type: "object" } };

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const results: Record<string, unknown> = {
    initialize: { ...params, capabilities: { tools: {} }, serverInfo: { name: "notes", version: "1" } },
    "tools/list": { tools: [TOOL] },
    "tools/call": { content: [{ type: "text", text: "The note says blue." }] },
  };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] ?? {} }));
}
