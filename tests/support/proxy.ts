import Anthropic from "@anthropic-ai/sdk";
import { assert, assertEquals } from "@std/assert";
import { createHandler, type HandlerOptions, type UpstreamOptions, type UsageRecord } from "../../mod.ts";
import type { Json } from "./script.ts";
import { type Responder, serveLocally, startUpstream, type UpstreamSetup } from "./upstream.ts";

export type ProxySetup = Partial<HandlerOptions> & UpstreamSetup & { upstream?: UpstreamOptions };

export const CLIENT_KEY = "made-up-client-key";
export const UPSTREAM_KEY = "made-up-upstream-key";
export const ASK = { model: "gpt-5.5", max_tokens: 1024, messages: [{ role: "user" as const, content: "Hi" }] };
export const THINK = { thinking: { type: "adaptive" } };
export const MODES = [true, false];

/** The official SDK and plain `fetch`, for a proxy at this address. */
export function clientOf(url: string, apiKey = CLIENT_KEY) {
  const sdk = new Anthropic({ baseURL: url, apiKey, authToken: null, maxRetries: 0 });
  return {
    url,
    sdk,
    async ask(stream: boolean, fields: Json = {}): Promise<Json> {
      const params = { ...ASK, ...fields };
      const message = await (stream ? sdk.messages.stream(params).finalMessage() : sdk.messages.create(params));
      return JSON.parse(JSON.stringify(message));
    },
    post(fields: Json = {}, init: RequestInit = {}, path = "/v1/messages"): Promise<Response> {
      const body = JSON.stringify({ ...ASK, ...fields });
      return fetch(url + path, { method: "POST", body, ...init, headers: { "x-api-key": apiKey, ...init.headers } });
    },
  };
}

/** The handler on a real socket, before the upstream at this address. */
export function proxyBefore(baseUrl: string, options: ProxySetup = {}) {
  const records: UsageRecord[] = [];
  const credentials = () => ({ token: UPSTREAM_KEY, accountId: "made-up-account" });
  const server = serveLocally(createHandler({
    clientKeys: [CLIENT_KEY],
    onUsage: (record) => records.push(record),
    ...options,
    upstream: { route: options.route, baseUrl, credentials, ...options.upstream },
  }));
  return { ...server, ...clientOf(server.url), records };
}

/** The same, before a scripted upstream. */
export function startProxy(respond?: Responder, options: ProxySetup = {}) {
  const upstream = startUpstream(respond, options);
  const proxy = proxyBefore(upstream.url, options);
  return {
    ...proxy,
    requests: upstream.requests,
    async [Symbol.asyncDispose]() {
      await proxy[Symbol.asyncDispose]();
      await upstream[Symbol.asyncDispose]();
    },
  };
}

/** The handler with no socket on either side. */
export function inMemory(respond: () => Response | Promise<Response>, options: ProxySetup = {}) {
  const fetch = async () => await respond();
  return createHandler({ clientKeys: "none", ...options, upstream: { fetch, ...options.upstream } });
}

/** A request for a handler in memory. */
export function ask(fields: Json = {}, init: RequestInit = {}): Request {
  return new Request("http://localhost/v1/messages", {
    method: "POST",
    body: JSON.stringify({ ...ASK, ...fields }),
    ...init,
  });
}

export function parseEvents(text: string): Json[] {
  return text.split("\n\n").filter(Boolean).map((frame) => {
    const [, name, data] = frame.match(/^event: (\w+)\ndata: ([^\n]*)$/)!;
    const event = JSON.parse(data);
    assertEquals(event.type, name);
    return event;
  });
}

/** Reads a stream up to the given text, and returns all that has come. */
export async function readUntil(reader: ReadableStreamDefaultReader<Uint8Array>, wanted: string): Promise<string> {
  let text = "";
  while (!text.includes(wanted)) {
    const { done, value } = await reader.read();
    assert(!done, `The stream ended before ${wanted}: ${text}`);
    text += new TextDecoder().decode(value);
  }
  return text;
}

const DELTAS: Record<string, string[]> = {
  text: ["text_delta", "citations_delta"],
  thinking: ["thinking_delta", "signature_delta"],
  tool_use: ["input_json_delta"],
  server_tool_use: ["input_json_delta"],
};

/** Checks Anthropic's event grammar: a start, whole blocks in order, and then an end or an error. */
export function assertGrammar(events: Json[]): void {
  const shape = events.filter(({ type }) => type !== "ping").map(({ type }) => type.replace("content_block_", ""));
  const block = "start (delta )*";
  const grammar = `^message_start (${block}stop )*(message_delta message_stop|(${block})?error)$`;
  assert(new RegExp(grammar).test(shape.join(" ")), shape.join(" "));
  let index = -1;
  let type = "";
  for (const event of events.filter((event) => "index" in event)) {
    if (event.content_block) [index, type] = [index + 1, event.content_block.type];
    assertEquals(event.index, index);
    if (event.delta) assert(DELTAS[type].includes(event.delta.type));
  }
}

/** A signature without its notes, if it has any. */
export const withoutNotes = (signature: string) => signature.replace(/^tt2\.[\w-]+\./, "tt1.");

export const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

export async function until(condition: () => unknown): Promise<void> {
  for (const deadline = Date.now() + 30_000; !await condition();) {
    assert(Date.now() < deadline, `Timed out waiting for ${condition}`);
    await pause(10);
  }
}

/** Moves the wall clock on, as a sleep of the machine does. */
export function skipTime(ms: number): Disposable {
  const { now } = Date;
  Date.now = () => now() + ms;
  return { [Symbol.dispose]: () => void (Date.now = now) };
}
