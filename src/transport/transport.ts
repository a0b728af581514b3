import type { ResponsesEvent } from "../protocol/responses/events.ts";
import type { ResponsesRequest } from "../protocol/responses/request.ts";
import type { Redact } from "./redact.ts";
import type { Upstream } from "./upstream.ts";

/** What goes to the upstream. */
export interface UpstreamTurn {
  body: ResponsesRequest;
  /** What the upstream gave earlier in this user turn, by which it finds the server that holds the cache. */
  turnState?: string;
}

/** What the upstream has begun to answer. */
export interface UpstreamReply {
  /** Its headers, which may hold the plan's quota even on a refusal. */
  headers: Headers;
  /** To be sent back for the rest of this user turn. */
  turnState: string | undefined;
  /** Its events, in batches of those that came together. A refusal or a lost connection is an error of this stream. */
  events: ReadableStream<ResponsesEvent[]>;
  /** Takes the credentials that were sent out of a text from this reply. */
  redact: Redact;
  /** The size of what was sent. */
  bytesSent: number;
}

/** A way to get a request to the upstream and its events back. Framing ends here. */
export interface Transport {
  readonly upstream: Upstream;
  /** When `signal` aborts, every wait ends and the connection is closed. */
  send(turn: UpstreamTurn, signal: AbortSignal): Promise<UpstreamReply>;
}
