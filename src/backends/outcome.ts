import { LIMITS } from "../protocol/limits.ts";
import type { MessagesEvent } from "../protocol/messages/reply.ts";
import type { EndedResponse } from "../protocol/responses/events.ts";
import { addDroppedReasoning } from "../translate/response/dropped_reasoning.ts";
import { toTokenCounts } from "../translate/usage.ts";
import type { Redact } from "../transport/redact.ts";
import type { Outcome } from "./backend.ts";

type Asked = Pick<
  Outcome,
  "conversationId" | "upstream" | "route" | "model" | "effort" | "droppedReasoning" | "withheld"
>;

/** The outcome of a turn before the upstream has answered. Its backend fills in the rest as that becomes known. */
export function beginOutcome(
  { conversationId, upstream, route, model, effort, droppedReasoning, withheld }: Asked,
): Outcome {
  return {
    conversationId,
    upstream,
    passedOver: [],
    route,
    transport: "http",
    bytesSent: 0,
    serviceTier: null,
    model,
    effort,
    usage: toTokenCounts(undefined),
    hourCacheWrites: null,
    webSearches: null,
    droppedReasoning,
    withheld,
    quota: null,
    error: undefined,
    firstTokenAt: undefined,
  };
}

/** What a request has asked for that only its reply can fall short of. */
export interface Expectations {
  maxTokens: number;
  isFast: boolean;
}

/** Adds what the response of a terminal event tells. */
export function noteResponse(outcome: Outcome, response: EndedResponse, expected: Expectations, redact: Redact): void {
  // A name that seems to hold a secret is of no use with that taken out, so the one that was asked for stands.
  const named = response.model.slice(0, LIMITS.modelNameLength);
  if (named && redact(response.model) === named) outcome.model = named;
  outcome.usage = toTokenCounts(response.usage);
  outcome.droppedReasoning = addDroppedReasoning(outcome.droppedReasoning, response);
  // A plan names the default tier, whichever one has served the request.
  outcome.serviceTier = expected.isFast && outcome.route === "codex" ? "priority" : response.service_tier ?? null;
  if ((outcome.usage.output_tokens ?? 0) > expected.maxTokens) outcome.withheld.push("max_tokens");
  if (expected.isFast && outcome.serviceTier === "default") outcome.withheld.push("fast");
}

/** Adds what the client's last events tell. */
export function noteEnd(outcome: Outcome, lastBatch: MessagesEvent[]): void {
  const end = lastBatch.findLast((event) => event.type === "message_delta");
  if (end) outcome.webSearches = end.usage.server_tool_use?.web_search_requests ?? 0;
  outcome.error = lastBatch.find((event) => event.type === "error")?.error;
}
