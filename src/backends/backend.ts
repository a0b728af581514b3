import type { Catalogue } from "../models/catalogue.ts";
import type { RouteName } from "../models/routes.ts";
import type { MessagesEvent } from "../protocol/messages/reply.ts";
import type { ProxyError } from "../protocol/proxy_error.ts";
import type { Effort } from "../protocol/responses/request.ts";
import type { TokenCounts } from "../translate/usage.ts";
import type { Quota } from "../transport/quota.ts";
import { type Flow, flowOf } from "../util/flow.ts";
import type { JsonObject } from "../util/json.ts";

/** One request for a message or a count. Only its `model` has been checked, as Anthropic may know fields that we do not. */
export interface Turn {
  /** The id that a translated message will have. */
  id: string;
  model: string;
  json: JsonObject;
  /** The body as it came, if it may be passed on. */
  bytes?: Uint8Array<ArrayBuffer>;
  /** Claude Code's session id, if it sent one. */
  sessionId?: string;
  /** Stands for the key that the client presented. */
  client?: string;
  /** Tells apart the lines of requests that may share a history, such as a conversation and its forks. */
  branch?: string;
  /** The query of its URL. */
  query(): string;
  /** Its headers, without those that hold a key of the proxy's. */
  headersWithoutKey(): [name: string, value: string][];
}

/** Where a rule sends a turn, and what it fixes. */
export interface Target {
  backend: Backend;
  model: string;
  effort?: Effort;
  fast?: boolean;
  /** Whether another target is tried if this one fails before any output. */
  hasFallback?: boolean;
}

/** What a backend knows of a turn once it has ended. `null` stands for unknown. */
export interface TurnFacts {
  /** Claude Code's session id, or else a hash of the conversation's opening. */
  conversationId: string;
  /** The name of the upstream that answered. Where there is only one, it has the name of its route. */
  upstream: string;
  /** The upstreams that a rule prefers to that one, each with the code of the error for which it was passed over. */
  passedOver: { upstream: string; error: string }[];
  /** The route that the request took. */
  route: RouteName | "anthropic";
  /** How the request went to the upstream. */
  transport: "http" | "websocket";
  /** The size of what was sent for it, after compression. */
  bytesSent: number;
  /** The tier that served it, such as `default` or `priority`, if the upstream said. */
  serviceTier: string | null;
  /** The model that answered or, if the upstream did not say, the one that it was asked for. */
  model: string;
  /** The effort that the model was given. */
  effort: Effort | null;
  /** The upstream's token counts. */
  usage: TokenCounts;
  /** The part of the cache writes that is kept for an hour, which costs more. Only Anthropic reports it. */
  hourCacheWrites: number | null;
  /** Hosted searches made. */
  webSearches: number | null;
  /**
   * How many reasoning items of earlier replies did not reach the model, by reason. The reasons are the upstream's,
   * such as `prefix_mismatch`, `unreadable` for those that were left out after it had refused one, and
   * `other_upstream` for those that another upstream issued.
   */
  droppedReasoning: Record<string, number>;
  /** What the request asked for and did not get, such as `thinking_summary` or `temperature`. */
  withheld: string[];
  /** The plan's quota, if the upstream reported it. */
  quota: Quota | null;
}

/** How a turn ended. */
export interface Outcome extends TurnFacts {
  error?: ProxyError;
  /** When the model's first token came, by `performance.now()`. */
  firstTokenAt?: number;
}

/** A reply that has begun. */
export interface Reply {
  /** Headers for the client. */
  headers: Record<string, string>;
  /**
   * Batches of events, none of them empty. The last event is `message_stop` or `error`. Take them to the end: to
   * leave early, abort the turn's signal, and the end comes at once.
   */
  events: Flow<MessagesEvent[]>;
  /** Resolves, and never rejects, before the last batch is given. */
  outcome: Promise<Outcome>;
  /** Its error, if it failed before any output. Only such a request may be tried again. */
  refusal?: ProxyError;
}

/** A reply that has begun, and that goes to the client as the upstream wrote it. */
export interface Relay extends Omit<Reply, "events"> {
  status: number;
  /** Its body, in whole events. If it is cut short, that is thrown. `whole` has all of it, if it came at once. */
  texts: AsyncIterable<string> & { whole: string | undefined };
}

export function eventsOfError(error: ProxyError): Reply["events"] {
  return flowOf([[{ type: "error", error }]]);
}

/** The reply of a turn that has failed before any output. */
export function failedReply(error: ProxyError, outcome: Promise<Outcome>): Reply {
  return { headers: {}, events: eventsOfError(error), outcome, refusal: error };
}

/** Answers turns from one upstream. */
export interface Backend {
  readonly name: string;
  readonly catalogue: Catalogue;
  /** Whether it can be taken to have the bundled models while it lists none. */
  readonly hasBundledModels: boolean;
  /** The configured values that nobody else may see. */
  readonly secrets: string[];
  /**
   * Resolves at the first output or failure. It rejects only if the turn was not passed on, as for a bad request.
   * When `signal` aborts, the reply ends with its reason.
   */
  reply(turn: Turn, target: Target, signal: AbortSignal): Promise<Reply | Relay>;
  /** Gives the JSON of the reply. */
  countTokens(turn: Turn, target: Target, signal: AbortSignal): Promise<unknown>;
  /** The same for all turns that draw on one quota. */
  quotaKey(turn: Turn, target: Target): string;
  /** Connects ahead of the first request of a Claude Code session, and says whether it could. It never rejects. */
  prepare?(sessionId: string): Promise<boolean>;
  /** Closes the connections that it keeps. */
  close?(): void;
}
