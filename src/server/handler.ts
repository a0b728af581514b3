import type { Backend } from "../backends/backend.ts";
import { ResponsesBackend } from "../backends/responses_backend.ts";
import { newId } from "../protocol/ids.ts";
import { kindOf, type ProxyError, toProxyError } from "../protocol/proxy_error.ts";
import type { UpstreamOptions } from "../transport/upstream.ts";
import { Access, type AccessOptions } from "./access.ts";
import { ByteBudget } from "./byte_budget.ts";
import type { Services } from "./endpoints/endpoint.ts";
import { createDispatcher } from "./dispatch.ts";
import { recordTelemetry } from "./telemetry.ts";
import type { ArrivalListener, UsageRecord } from "./usage_record.ts";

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
  /** How long a reply may be silent, and how long its headers are held. Defaults to 15 s. */
  keepAliveMs?: number;
  /** Abort it to end the requests in flight, and all later ones, with an error that clients retry, as before a shutdown. */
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
  return handlerFor(new ResponsesBackend(options.upstream, options), options);
}

/** As {@linkcode createHandler}, for a backend that the caller has made and also uses. */
export function handlerFor(
  backend: Backend,
  options: Omit<HandlerOptions, "upstream" | "model" | "smallModel"> & { arrivals?: ArrivalListener },
): (request: Request) => Promise<Response> {
  const access = new Access(options);
  const services: Services = {
    backend,
    budget: new ByteBudget(),
    keepAliveMs: options.keepAliveMs ?? 15_000,
    shutdown: options.signal,
    arrivals: options.arrivals,
    onUsage(record): void {
      notify("telemetry", recordTelemetry, record);
      notify("onUsage", options.onUsage, record);
    },
    onRefusal: (error) => void notify("onRefusal", options.onRefusal, error),
  };
  const dispatch = createDispatcher(access, services);

  return async (request) => {
    const requestId = newId("req");
    let cors: Record<string, string> | undefined;
    let response: Response;
    try {
      cors = access.checkSource(request);
      response = await dispatch(request, requestId);
    } catch (thrown) {
      const error = toProxyError(thrown);
      services.onRefusal(error);
      response = error.toResponse(requestId);
    }
    for (const name in cors) response.headers.set(name, cors[name]);
    return response;
  };
}
