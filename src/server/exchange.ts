import type { UsageRecord } from "./usage_record.ts";
import type { Translation } from "../translate/request/to_responses_request.ts";
import { messageStart } from "../translate/response/translator.ts";
import { Call } from "../transport/call.ts";
import { toQuotaHeaders } from "../transport/quota.ts";
import { type ReplyListener, streamReply } from "../transport/reply.ts";
import { toTokenCounts } from "../translate/usage.ts";
import { ProxyError } from "../protocol/proxy_error.ts";
import type { JsonObject } from "../util/json.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { MessagesEvent } from "../protocol/messages/reply.ts";
import { type Delivery, foldedDelivery } from "./delivery.ts";
import type { Services } from "./services.ts";
import { StreamedDelivery } from "./streamed_delivery.ts";

/** What is known of a request beside its translation. */
export interface Arrival {
  requestId: string;
  agentId: string | null;
  stream: boolean;
  /** When it came, by `performance.now()`. */
  at: number;
  signal: AbortSignal;
}

/** nginx's status for a request that its client gave up. */
const CLIENT_LEFT = 499;

function toOutcome(error: ProxyError | undefined): UsageRecord["outcome"] {
  if (!error) return "completed";
  return error.status === CLIENT_LEFT ? "cancelled" : "failed";
}

/** One request on its way from the upstream to the client. However that ends, it is reported exactly once. */
export class Exchange implements ReplyListener {
  #call: Call;
  #delivery: Delivery;
  #upstreamResponse: JsonObject = {};
  #firstTokenMs: number | null = null;
  #isReported = false;

  constructor(private services: Services, private translation: Translation, private arrival: Arrival) {
    this.#call = new Call(services.upstream);
    const headers = (): Record<string, string> => ({
      "request-id": arrival.requestId,
      ...toQuotaHeaders(this.#call.quota),
    });
    this.#delivery = !arrival.stream ? foldedDelivery(headers) : new StreamedDelivery({
      headers,
      start: () => messageStart(translation.reply),
      keepAliveMs: services.keepAliveMs,
      onCancel: () => this.#cancel(),
    });
  }

  run(): Promise<Response> {
    const { signal, requestId } = this.arrival;
    this.services.inFlight.add(this.#interrupt);
    signal.addEventListener("abort", () => this.#cancel());
    if (signal.aborted) this.#cancel();
    streamReply(this.#call, this.translation, this).then(() => this.#call.idle.stop(), (error) => this.#fail(error));
    return this.#delivery.response.catch((error: ProxyError) => error.toResponse(requestId));
  }

  onResponse(response: JsonObject): void {
    this.#upstreamResponse = response;
  }

  onEvent(event: MessagesEvent): Promise<void> | void {
    if (event.type === "content_block_delta") this.#firstTokenMs ??= performance.now() - this.arrival.at;
    // The report comes first, so that a ledger holds every figure that a client was told.
    if (event.type === "message_delta") this.#report(undefined, event.usage.server_tool_use?.web_search_requests ?? 0);
    return this.#delivery.send(event);
  }

  #cancel(): void {
    if (!this.#isReported) this.#interrupt(new ProxyError(CLIENT_LEFT, "The client left."));
  }

  #interrupt = (reason: ProxyError): void => {
    this.#call.abort(reason);
    this.#fail(reason);
  };

  #fail(thrown: unknown): void {
    const error = this.#call.explain(thrown);
    Object.assign(error.headers, toQuotaHeaders(this.#call.quota, error.status === 429));
    this.#call.abort(error);
    this.#report(error, null);
    this.#delivery.fail(error);
  }

  #report(error: ProxyError | undefined, webSearches: number | null): void {
    if (this.#isReported) return;
    this.#isReported = true;
    this.services.inFlight.delete(this.#interrupt);
    const { body, reply, conversationId } = this.translation;
    const { model, usage } = this.#upstreamResponse;
    const durationMs = performance.now() - this.arrival.at;
    const outcome = toOutcome(error);
    this.services.report({
      id: reply.id,
      time: Math.round(Date.now() - durationMs),
      conversationId,
      agentId: this.arrival.agentId,
      route: this.services.upstream.name,
      requestedModel: reply.model,
      model: model && typeof model === "string"
        ? this.#call.redact(model).slice(0, LIMITS.modelNameLength)
        : body.model,
      effort: body.reasoning?.effort ?? null,
      outcome,
      status: error?.status ?? 200,
      error: outcome === "failed" ? error!.code : null,
      firstTokenMs: this.#firstTokenMs,
      durationMs,
      usage: toTokenCounts(usage),
      webSearches,
      quota: this.#call.quota ?? null,
    });
  }
}
