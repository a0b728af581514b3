import type { ResponsesEvent } from "../protocol/responses/events.ts";
import type { ResponsesRequest } from "../protocol/responses/request.ts";
import type { Original } from "../translate/signature_notes.ts";
import type { Flow } from "../util/flow.ts";
import type { Redact } from "./redact.ts";
import type { Upstream } from "./upstream.ts";

/** What goes to the upstream. */
export interface UpstreamTurn {
  body: ResponsesRequest;
  /** What the upstream gave earlier in this user turn, by which it finds the server that holds the cache. */
  turnState?: string;
  /** Stands for the client's key and the turn's branch. A request continues only one with the same owner. */
  owner?: string;
  /** Whether the client will get a thinking signature, which can carry {@linkcode UpstreamReply.previousEnd}. */
  takesNotes: boolean;
}

/** What the upstream has begun to answer. */
export interface UpstreamReply {
  /** Its headers, which may hold the plan's quota even on a refusal. */
  headers: Headers;
  /** To be sent back for the rest of this user turn. */
  turnState: string | undefined;
  /** Batches of the events that came together. It rejects with a refusal or a lost connection. */
  events: Flow<ResponsesEvent[]>;
  /** Takes the credentials that were sent out of a text from this reply. */
  redact: Redact;
  /** The size of what was sent. */
  bytesSent: number;
  transport: "http" | "websocket";
  /** The end of the reply before, if the upstream still held it as the model wrote it, and the client has not. */
  previousEnd?: Original[];
}

/** A way to get a request to the upstream and its events back. Framing ends here. */
export interface Transport {
  readonly upstream: Upstream;
  /** When `signal` aborts, every wait ends and the connection is closed. */
  send(turn: UpstreamTurn, signal: AbortSignal): Promise<UpstreamReply>;
  /** Gets ready for the first request of a conversation, where that saves time. */
  prepare?(cacheKey: string): Promise<boolean>;
  /** Closes the connections that are idle, and the others when they become so. */
  close?(): void;
}
