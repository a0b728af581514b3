import type { Outcome, TurnFacts } from "../backends/backend.ts";
import type { TokenCounts } from "../translate/usage.ts";
import { CLIENT_LEFT } from "./request_scope.ts";
import type { RequestTraits } from "./request_traits.ts";

/** What became of one request. It holds no prompt, reply or key, and `null` stands for unknown. */
export interface UsageRecord extends TurnFacts, RequestTraits {
  /** The id of the message that the client got. */
  id: string;
  /** When the request came, in milliseconds since the epoch. */
  time: number;
  /** The model that the client asked for. */
  requestedModel: string;
  /** How the request ended. `cancelled` means that the client left. */
  outcome: "completed" | "failed" | "cancelled";
  /** 200, the status of the failure even if it came in mid-stream, or 499 if the client left. */
  status: number;
  /** The cause of a failure, such as `context_length_exceeded`. */
  error: string | null;
  /** Time to the first delta. */
  firstTokenMs: number | null;
  /** Time to the end of the reply. */
  durationMs: number;
}

/** What the server knows of a request before a backend has answered it. */
export interface Arrival extends Pick<UsageRecord, "id" | "requestedModel"> {
  /** When it came, by `performance.now()`. */
  at: number;
  /** Claude Code's session id, if it sent one. */
  sessionId?: string;
  traits: RequestTraits;
}

/** Hears of a request when it is handed to the backend, and again if the backend refuses it, which gives no record. */
export interface ArrivalListener {
  begin(arrival: Arrival): void;
  withdraw(id: string): void;
}

/** The record of a request that has just ended. */
export function toUsageRecord({ id, at, traits, requestedModel }: Arrival, outcome: Outcome): UsageRecord {
  const { error, firstTokenAt } = outcome;
  const durationMs = performance.now() - at;
  const hasFailed = error !== undefined && error.status !== CLIENT_LEFT;
  return {
    id,
    time: Math.round(Date.now() - durationMs),
    conversationId: outcome.conversationId,
    agentId: traits.agentId,
    purpose: traits.purpose,
    project: traits.project,
    fingerprint: traits.fingerprint,
    upstream: outcome.upstream,
    passedOver: outcome.passedOver,
    route: outcome.route,
    transport: outcome.transport,
    bytesSent: outcome.bytesSent,
    serviceTier: outcome.serviceTier,
    requestedModel,
    model: outcome.model,
    effort: outcome.effort,
    outcome: hasFailed ? "failed" : error ? "cancelled" : "completed",
    status: error?.status ?? 200,
    error: hasFailed ? error.code : null,
    firstTokenMs: firstTokenAt === undefined ? null : firstTokenAt - at,
    durationMs,
    usage: outcome.usage,
    hourCacheWrites: outcome.hourCacheWrites,
    webSearches: outcome.webSearches,
    droppedReasoning: outcome.droppedReasoning,
    withheld: outcome.withheld,
    quota: outcome.quota,
  };
}

/** All input: fresh, read from the cache and written to it. */
export function wholeInput(counts: TokenCounts): number {
  return (counts.input_tokens ?? 0) + (counts.cache_read_input_tokens ?? 0) + (counts.cache_creation_input_tokens ?? 0);
}
