// A model that takes no time, behind HTTP with zstd and behind WebSocket with deflate. The last tool result of a
// request names the call to answer with, so that it serves any proxy.

import { randomBytes, randomUUID } from "node:crypto";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { zstdDecompressSync } from "node:zlib";
import { WebSocketServer } from "ws";
import { call, type Item, reasoning, sse, text, upstreamEvents } from "../support/script.ts";
import { PLAIN_FRAMES, toBytes } from "./upstream.ts";
import { MODEL } from "./workloads.ts";

export const askFor = (tool: string) => `\n@next:${tool}`;

/** Reasoning in the form of a Fernet token, which one peer checks. */
const sealed = () =>
  Buffer.concat([Buffer.of(0x80, 0, 0, 0, 0), randomBytes(4 + 16 + 16 * 60 + 32)]).toString("base64url");

function answerTo(request: Buffer): string[] {
  const at = request.lastIndexOf("@next:");
  const tool = request.toString("latin1", at + 6, at + 10);
  const file_path = `/project/src/${randomUUID()}.ts`;
  const callId = `call_${randomBytes(12).toString("hex")}`;
  const items: Record<string, () => Item> = {
    Read: () => call("Read", { file_path }, callId),
    Edit: () => call("Edit", { new_string: "const retries = 5;", old_string: "const retries = 3;", file_path }, callId),
  };
  const last = items[tool]?.() ?? text("That is done, and the tests pass.");
  const phase = items[tool] ? {} : { phase: "final_answer" };
  const reply = [reasoning("Looking at what comes next.", sealed()), { ...last, done: { ...last.done, ...phase } }];
  return upstreamEvents({ items: reply }).map((event) => sse([event]));
}

export async function startSessionUpstream() {
  const state = { hasWebSocket: true };
  const server = createServer({ noDelay: true }, async (request, response) => {
    const body = await buffer(request);
    if (/\/models(\?|$)/.test(request.url!)) {
      return response.end(JSON.stringify({ models: [{ slug: MODEL, visibility: "list" }] }));
    }
    if (!request.url!.endsWith("/responses")) return response.writeHead(404).end();
    const events = answerTo(request.headers["content-encoding"] === "zstd" ? zstdDecompressSync(body) : body);
    response.writeHead(200, { "content-type": "text/event-stream" }).end(events.join(""));
  });
  new WebSocketServer({ server, perMessageDeflate: true, verifyClient: (_, answer) => answer(state.hasWebSocket, 426) })
    .on("connection", (socket, request) => {
      socket.on("error", () => {});
      socket.on("message", (data: Buffer) => request.socket.write(toBytes(PLAIN_FRAMES, answerTo(data))));
    });
  server.keepAliveTimeout = 600_000;
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  return { state, port: (server.address() as AddressInfo).port };
}
