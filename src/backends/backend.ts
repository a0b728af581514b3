import type { Catalogue } from "../models/catalogue.ts";
import type { RouteName } from "../models/routes.ts";
import type { MessagesEvent } from "../protocol/messages/reply.ts";
import type { MessagesRequest } from "../protocol/messages/request.ts";
import type { ProxyError } from "../protocol/proxy_error.ts";
import type { Effort } from "../protocol/responses/request.ts";
import type { TokenCounts } from "../translate/usage.ts";
import type { Quota } from "../transport/quota.ts";

/** One request for a message. */
export interface Turn {
  /** The id that the message will have. */
  id: string;
  request: MessagesRequest;
  /** Claude Code's session id, if it sent one. */
  sessionId?: string;
  /** Stands for the key that the client presented. */
  client?: string;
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
  route: RouteName;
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
  /** Hosted searches made. */
  webSearches: number | null;
  /**
   * How many reasoning items of earlier replies did not reach the model, by reason. The reasons are the upstream's,
   * such as `prefix_mismatch`, and `unreadable` for those that were left out after it had refused one.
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
   * Batches of events, none of them empty. The last event is `message_stop` or `error`. Read them to the end: to
   * leave early, abort the turn's signal, and the end comes at once.
   */
  events: AsyncIterable<MessagesEvent[]>;
  /** Resolves, and never rejects, before the last batch is given. */
  outcome: Promise<Outcome>;
}

/** Something that answers turns. */
export interface Backend {
  readonly catalogue: Catalogue;
  /**
   * Resolves at the first output or failure. It rejects only if the turn was not passed on, as for a bad request.
   * When `signal` aborts, the reply ends with its reason.
   */
  reply(turn: Turn, signal: AbortSignal): Promise<Reply>;
  countTokens(request: MessagesRequest, signal: AbortSignal): Promise<number>;
  /** Connects ahead of the first request of a Claude Code session. It never rejects. */
  prepare(sessionId: string): Promise<unknown>;
  /** Closes the connections that it keeps. */
  close(): void;
}
