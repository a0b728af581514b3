import { Router, type RoutingOptions } from "../backends/router.ts";
import { newId } from "../protocol/ids.ts";
import { kindOf, type ProxyError, toProxyError } from "../protocol/proxy_error.ts";
import { onAbort } from "../util/abortable.ts";
import { Access, type AccessOptions } from "./access.ts";
import { BodyParser } from "./body_parser.ts";
import { ByteBudget } from "./byte_budget.ts";
import type { Services } from "./endpoints/endpoint.ts";
import { createDispatcher } from "./dispatch.ts";
import { recordTelemetry } from "./telemetry.ts";
import type { UsageRecord } from "./usage_record.ts";

/** Options for {@linkcode createHandler}. */
export interface HandlerOptions extends AccessOptions, RoutingOptions {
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

const encoder = new TextEncoder();

/** Runs a user's callback. Its failure is only logged. */
async function notify<T>(name: string, callback: ((value: T) => unknown) | undefined, value: T): Promise<void> {
  try {
    await callback?.(value);
  } catch (error) {
    console.error(`thinkthrough: ${name} threw ${kindOf(error)}`);
  }
}

/**
 * Makes a handler that serves Anthropic's Messages API from a Responses upstream, or from several upstreams by rules.
 * No reply depends on what it remembers, so any replica can serve any turn.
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
  return handlerFor(new Router(options), options);
}

/** As {@linkcode createHandler}, for a router that the caller has made and also uses. */
export function handlerFor(
  router: Router,
  options: Omit<HandlerOptions, keyof RoutingOptions> & Partial<Pick<Services, "arrivals" | "toBytes">>,
): (request: Request) => Promise<Response> {
  const access = new Access(options);
  const services: Services = {
    router,
    access,
    budget: new ByteBudget(),
    parser: new BodyParser(),
    keepAliveMs: options.keepAliveMs ?? 15_000,
    toBytes: options.toBytes ?? ((text) => encoder.encode(text)),
    shutdown: options.signal,
    arrivals: options.arrivals,
    onUsage(record): void {
      notify("telemetry", recordTelemetry, record);
      notify("onUsage", options.onUsage, record);
    },
    onRefusal: (error) => void notify("onRefusal", options.onRefusal, error),
  };
  const dispatch = createDispatcher(services);
  if (options.signal) onAbort(options.signal, () => router.close());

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
