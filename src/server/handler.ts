import { Access, type AccessOptions } from "./access.ts";
import { countTokens } from "./count_tokens.ts";
import { createMessage } from "./messages.ts";
import { getModel, listModels } from "./models.ts";
import type { Services } from "./services.ts";
import type { UsageRecord } from "./usage_record.ts";
import { recordTelemetry } from "./telemetry.ts";
import { Catalogue } from "../models/catalogue.ts";
import { resolveUpstream, type UpstreamOptions } from "../transport/upstream.ts";
import { kindOf, OVERLOADED, ProxyError, toProxyError } from "../protocol/proxy_error.ts";
import { newId } from "../protocol/ids.ts";

/** Options for {@linkcode createHandler}. */
export interface HandlerOptions extends AccessOptions {
  /** Where requests go, and how they are signed. */
  upstream: UpstreamOptions;
  /** The model for Claude's Opus and Sonnet names. Defaults to the first in the upstream's catalogue. */
  model?: string;
  /** The model for Claude's Haiku names. Defaults to the catalogue's first small one. */
  smallModel?: string;
  /**
   * Called once for each message request that was passed to the upstream, however it ends, and before the client
   * gets the end of the reply. It is not awaited, and what it throws harms no reply.
   */
  onUsage?: (record: UsageRecord) => unknown;
  /** Called for each request that fails before that, such as one with a wrong key or a bad field. */
  onRefusal?: (error: ProxyError) => unknown;
  /** How long a stream may be silent, and how long its headers are held. Defaults to 15 s. */
  keepAliveMs?: number;
  /** Abort it to end the replies in flight with an error that clients retry, as before a shutdown. */
  signal?: AbortSignal;
}

/** Runs a user's callback. Its failure is only logged. */
async function notify<T>(name: string, callback: ((value: T) => unknown) | undefined, value: T): Promise<void> {
  try {
    await callback?.(value);
  } catch (error) {
    console.error(`thinkthrough: ${name} threw ${kindOf(error)}`);
  }
}

async function route(request: Request, access: Access, services: Services, requestId: string): Promise<Response> {
  const json = (body: unknown): Response => Response.json(body, { headers: { "request-id": requestId } });
  const { method, url } = request;
  const [, path, query] = url.match(/\/\/[^/?]*([^?]*?)\/?(\?.*)?$/)!;
  const endpoint = `${method === "HEAD" ? "GET" : method} ${path}`;
  if (method === "OPTIONS") return new Response(null, { status: 204 });
  if (endpoint === "GET /health") return json({ status: "ok" });

  access.checkKey(request);
  if (endpoint === "POST /v1/messages") return await createMessage(request, services, requestId);
  if (endpoint === "POST /v1/messages/count_tokens") return json(await countTokens(request, services));
  if (endpoint === "GET /v1/models") return json(await listModels(new URLSearchParams(query), services.catalogue));
  if (endpoint.startsWith("GET /v1/models/")) {
    return json(await getModel(path.slice("/v1/models/".length), services.catalogue));
  }
  const hint = path.startsWith("/v1/v1/") ? "Leave /v1 off the base URL." : "Messages go to POST /v1/messages.";
  throw new ProxyError(404, `There is no such endpoint. ${hint}`);
}

/**
 * Makes a handler that serves Anthropic's Messages API from a Responses upstream. It keeps no conversation state, so
 * any replica can serve any turn.
 *
 * @throws {TypeError} If an option is not valid.
 *
 * @example
 * ```ts
 * import { createHandler } from "@thinkthrough/proxy";
 * import { assertEquals } from "@std/assert";
 *
 * await using server = Deno.serve({ hostname: "127.0.0.1", port: 0 }, createHandler({
 *   upstream: { apiKey: "your OpenAI key" },
 *   clientKeys: ["a secret of your own"],
 *   onUsage: ({ model, usage }) => console.log(model, usage.thinking_tokens),
 * }));
 *
 * const health = await fetch(`http://127.0.0.1:${server.addr.port}/health`);
 * assertEquals(await health.json(), { status: "ok" });
 * ```
 */
export function createHandler(options: HandlerOptions): (request: Request) => Promise<Response> {
  const access = new Access(options);
  const upstream = resolveUpstream(options.upstream);
  const services: Services = {
    upstream,
    catalogue: new Catalogue(upstream, options),
    keepAliveMs: options.keepAliveMs ?? 15_000,
    inFlight: new Set(),
    report(record): void {
      notify("telemetry", recordTelemetry, record);
      notify("onUsage", options.onUsage, record);
    },
  };
  options.signal?.addEventListener("abort", () => {
    const reason = new ProxyError(OVERLOADED, "The proxy is shutting down. Try again.", { code: "shutdown" });
    for (const interrupt of services.inFlight) interrupt(reason);
  });

  return async (request) => {
    const requestId = newId("req");
    let cors: Record<string, string> | undefined;
    let response: Response;
    try {
      cors = access.checkSource(request);
      response = await route(request, access, services, requestId);
    } catch (thrown) {
      const error = toProxyError(thrown);
      notify("onRefusal", options.onRefusal, error);
      response = error.toResponse(requestId);
    }
    for (const name in cors) response.headers.set(name, cors[name]);
    return response;
  };
}
