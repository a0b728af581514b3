// The WebSocket mode of the Responses API, from OpenAI's guide and types, in front of a scripted HTTP upstream.
// A socket remembers its latest response, and the upstream behind gets the whole context that the model would see.

import { createServer, type IncomingMessage } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { type WebSocket, WebSocketServer } from "ws";
import type { Json } from "./script.ts";
import { type Responder, startUpstream, type UpstreamSetup } from "./upstream.ts";

export interface Connection {
  headers: Headers;
  socket: WebSocket;
  tcp: Socket;
  /** The latest response, with all that it had in its context and all that it wrote. */
  latest?: { id: string; items: Json[] };
  hasExpired?: boolean;
}

export interface SocketSetup extends UpstreamSetup {
  /** May answer a handshake with a refusal, or with `"hang"` not at all. */
  refuse?: (headers: Headers) => Response | "hang" | undefined;
  deflate?: boolean | { clientNoContextTakeover: boolean };
  maxPayload?: number;
  tls?: { key: string; cert: string };
}

const HOP_HEADERS = /^(host|connection|upgrade|content-length|transfer-encoding|sec-websocket-.*)$/;

function headersOf(request: IncomingMessage): Headers {
  return new Headers(Object.entries(request.headers).filter(([name]) => !HOP_HEADERS.test(name)) as string[][]);
}

async function* eventsOf(response: Response): AsyncGenerator<string> {
  let rest = "";
  for await (const text of response.body!.pipeThrough(new TextDecoderStream())) {
    const lines = (rest + text).split("\n");
    rest = lines.pop()!;
    yield* lines.filter((line) => line.startsWith("data: ")).map((line) => line.slice(6));
  }
}

export async function startSocketUpstream(respond?: Responder, setup: SocketSetup = {}) {
  const behind = startUpstream(respond, setup);
  const connections: Connection[] = [];
  const frames: Json[] = [];
  const counts = { handshakes: 0, posts: 0 };

  async function create(connection: Connection, frame: Json, signal: AbortSignal): Promise<void> {
    const send = (event: Json) => connection.socket.send(JSON.stringify(event));
    const fail = (status: number, error: Json) => send({ type: "error", status, error: { param: null, ...error } });
    const refuse = (code: string) => fail(400, { type: "invalid_request_error", code, message: code });
    const { type, previous_response_id, generate, client_metadata, ...body } = frame;
    const { latest } = connection;
    connection.latest = undefined;
    if (type !== "response.create") return refuse("invalid_event");
    if (connection.hasExpired) return refuse("websocket_connection_limit_reached");
    if (previous_response_id && previous_response_id !== latest?.id) return refuse("previous_response_not_found");

    const items = [...previous_response_id ? latest!.items : [], ...body.input];
    if (generate === false) {
      connection.latest = { id: `resp_${crypto.randomUUID()}`, items };
      send({ type: "response.created", response: { id: connection.latest.id } });
      return send({ type: "response.completed", response: { id: connection.latest.id } });
    }
    const headers = new Headers(connection.headers);
    const turnState = client_metadata?.["x-codex-turn-state"];
    if (turnState) headers.set("x-codex-turn-state", turnState);
    const whole = JSON.stringify({ ...body, input: items, stream: true });
    const response = await fetch(`${behind.url}/responses`, { method: "POST", headers, body: whole, signal });
    const replyHeaders = Object.fromEntries(response.headers);
    if (!response.ok) {
      const { error, detail } = await response.json();
      return fail(response.status, { message: detail, ...error, headers: replyHeaders });
    }
    if (replyHeaders["x-codex-turn-state"]) send({ type: "response.metadata", headers: replyHeaders });
    const output: Json[] = [];
    let hasEnded = false;
    for await (const data of eventsOf(response)) {
      const event = JSON.parse(data);
      hasEnded ||= /^(error|response\.(completed|incomplete|failed))$/.test(event.type);
      if (event.type === "response.output_item.done") output[event.output_index] = event.item;
      if (event.type === "response.completed") {
        connection.latest = { id: event.response.id, items: [...items, ...output] };
      }
      await new Promise((resolve) => connection.socket.send(data, resolve));
    }
    if (!hasEnded) connection.socket.terminate();
  }

  const sockets = new WebSocketServer({
    noServer: true,
    perMessageDeflate: setup.deflate ?? true,
    maxPayload: setup.maxPayload ?? 2 ** 24,
  });
  const server = setup.tls ? createTlsServer(setup.tls) : createServer();
  const streams = new Set<Socket>();
  server.on(
    "connection",
    (stream) => streams.add(stream.on("error", () => {}).on("close", () => streams.delete(stream))),
  );
  server.on("upgrade", async (request, tcp, head) => {
    counts.handshakes++;
    const headers = headersOf(request);
    const refusal = setup.refuse?.(headers);
    if (refusal === "hang") return;
    if (refusal) {
      const body = await refusal.text();
      return void tcp.end(`HTTP/1.1 ${refusal.status} No\r\ncontent-length: ${body.length}\r\n\r\n${body}`);
    }
    sockets.handleUpgrade(request, tcp, head, (socket) => {
      const connection = { headers, socket, tcp: tcp as Socket };
      const closed = new AbortController();
      connections.push(connection);
      socket.on("error", () => {}).on("close", () => closed.abort()).on("message", (data) => {
        frames.push(JSON.parse(String(data)));
        create(connection, frames.at(-1)!, closed.signal).catch(() => socket.terminate());
      });
    });
  });
  server.on("request", async (request, response) => {
    const body = request.method === "POST" ? await buffer(request) as BodyInit : undefined;
    if (request.url!.endsWith("/responses")) counts.posts++;
    const reply = await fetch(behind.url + request.url, { method: request.method, headers: headersOf(request), body });
    response.writeHead(reply.status, Object.fromEntries(reply.headers));
    await pipeline(reply.body ?? [], response).catch(() => {});
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));

  return {
    url: `${setup.tls ? "https" : "http"}://127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** Every request as the model saw it, however it came. */
    requests: behind.requests,
    frames,
    connections,
    counts,
    openSockets: () => sockets.clients.size,
    async [Symbol.asyncDispose]() {
      for (const socket of sockets.clients) socket.terminate();
      for (const stream of streams) stream.destroy();
      await new Promise((resolve) => server.close(resolve));
      await behind[Symbol.asyncDispose]();
    },
  };
}
