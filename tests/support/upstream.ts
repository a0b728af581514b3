import { zstdDecompressSync } from "node:zlib";
import type { RouteName } from "../../mod.ts";
import { violation } from "./route_rules.ts";
import { type Json, type Script, sse, text, upstreamEvents } from "./script.ts";

export interface Received {
  path: string;
  headers: Headers;
  body: Json;
}

export type Answer = Script | Json[] | Response;
export type Responder = (body: Json, request: Request) => Answer | Promise<Answer>;

export interface UpstreamSetup {
  /** Whose documented rules the server enforces. */
  route?: RouteName;
  /** Answers every path but `/responses`. */
  other?: (received: Received) => Response | Promise<Response>;
}

export function serveLocally(handler: Deno.ServeHandler) {
  const stop = new AbortController();
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, signal: stop.signal, onListen() {} }, handler);
  return {
    url: `http://127.0.0.1:${server.addr.port}`,
    async [Symbol.asyncDispose]() {
      stop.abort();
      await server.finished;
    },
  };
}

/** An address on which this test has listened, and on which nothing listens now. */
export function closedAddress(): string {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  return `127.0.0.1:${listener.addr.port}`;
}

export async function bodyOf(request: Request): Promise<Json> {
  const isCompressed = request.headers.get("content-encoding") === "zstd";
  const bytes = await request.bytes();
  return JSON.parse(new TextDecoder().decode(isCompressed ? zstdDecompressSync(bytes) : bytes) || "{}");
}

export const hello: Responder = () => ({ items: [text("Hello")] });

/** A scripted Responses server on loopback. Like Codex, it sends streams with no Content-Type. */
export function startUpstream(respond = hello, { route = "api", other }: UpstreamSetup = {}) {
  const requests: Received[] = [];
  const server = serveLocally(async (request) => {
    const { pathname, search } = new URL(request.url);
    const headers = new Headers(request.headers);
    if (headers.has("upgrade")) return new Response(null, { status: 426 });
    const received = { path: pathname + search, headers, body: await bodyOf(request) };
    if (!pathname.endsWith("/responses")) return other?.(received) ?? new Response(null, { status: 404 });
    requests.push(received);
    const broken = violation(route, received);
    if (broken) return Response.json({ detail: `The request breaks the rule: ${broken}` }, { status: 400 });
    const answer = await respond(received.body, request);
    if (answer instanceof Response) return answer;
    return new Response(new TextEncoder().encode(sse(Array.isArray(answer) ? answer : upstreamEvents(answer))));
  });
  return { ...server, requests };
}

/** Gives each answer in turn, and then the last one again. */
export function inTurn(...answers: (Answer | Responder)[]): Responder {
  let turn = 0;
  return (body, request) => {
    const answer = answers[Math.min(turn++, answers.length - 1)];
    return typeof answer === "function" ? answer(body, request) : answer;
  };
}

export function failure(status: number, error: Json, headers: HeadersInit = {}): Responder {
  return () => Response.json({ error }, { status, headers });
}

/** A reply that the test writes as it goes. `cancelled` resolves when the proxy hangs up. */
export function liveReply() {
  const cancelled = Promise.withResolvers<void>();
  let controller: ReadableStreamDefaultController<Uint8Array>;
  const body = new ReadableStream({ start: (c) => void (controller = c), cancel: () => cancelled.resolve() });
  return {
    response: new Response(body),
    cancelled: cancelled.promise,
    send: (events: Json[]) => controller.enqueue(new TextEncoder().encode(sse(events))),
    write: (text: string) => controller.enqueue(new TextEncoder().encode(text)),
    close: () => controller.close(),
  };
}

/** A server that answers each request with the given bytes and hangs up, for what no web server would send. */
export function startRawServer(reply: () => string | Uint8Array) {
  const listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const serving = (async () => {
    for await (const connection of listener) {
      await connection.read(new Uint8Array(65_536));
      await new Blob([reply() as BlobPart]).stream().pipeTo(connection.writable).catch(() => {});
    }
  })();
  return {
    url: `http://127.0.0.1:${listener.addr.port}`,
    async [Symbol.asyncDispose]() {
      listener.close();
      await serving;
    },
  };
}
