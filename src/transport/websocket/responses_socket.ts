import type { Buffer } from "node:buffer";
import { unreadable } from "../../protocol/responses/event_stream.ts";
import type { ResponsesEvent } from "../../protocol/responses/events.ts";
import { fromUpstreamError } from "../../protocol/responses/upstream_error.ts";
import { isObject, type JsonObject, tryParseJson } from "../../util/json.ts";
import type { Batcher, BurstQueue } from "../batching.ts";
import type { Handshake } from "./handshake.ts";

/** After a silence of this length, the line may have gone, as when a laptop has slept. */
const QUIET_MS = 1000;
const PONG_MS = 3000;
const LEAST_COMPRESSED_BYTES = 1024;
const MESSAGE_TOO_BIG = 1009;

/** These only echo the request, and can be large. */
const ECHO = /^response\.(created|queued|in_progress)$/;

/** Why a socket ended in the middle of an exchange. */
export class SocketLost extends Error {
  override name = "SocketLost";

  constructor(readonly why: "closed" | "silent" | "too_big") {
    super(`The socket was lost (${why}).`);
  }
}

/** One request on a socket, and what has come back for it. */
export interface Exchange {
  events: BurstQueue<ResponsesEvent>;
  /** The headers that events have carried, over those of the handshake if this is the socket's first exchange. */
  headers: Headers;
  /** The finished output items, in their order. */
  output: JsonObject[];
  /** Known once the response has completed. */
  responseId?: string;
  bytesSent(): number;
}

function addHeaders(headers: Headers, more: unknown): void {
  for (const [name, value] of isObject(more) ? Object.entries(more) : []) {
    if (/^[\w-]+$/.test(name) && /^[ -~]*$/.test(String(value))) headers.set(name, String(value));
  }
}

/** A WebSocket to a Responses upstream. It carries one exchange at a time, and each frame that comes is one event. */
export class ResponsesSocket {
  readonly openedAt = Date.now();
  onClose: (() => void) | undefined;
  #socket: Handshake["socket"];
  #connection: Handshake["response"]["socket"];
  #handshakeHeaders: unknown;
  #exchange: Exchange | undefined;
  /** By the wall clock, which goes on while the machine sleeps. */
  #endedAt = Date.now();
  #pongTimer: ReturnType<typeof setTimeout> | undefined;

  constructor({ socket, response }: Handshake, private batcher: Batcher) {
    this.#socket = socket;
    this.#connection = response.socket.unref();
    this.#handshakeHeaders = response.headers;
    socket.on("message", (data: Buffer) => this.#read(data))
      .on("pong", () => this.#stopWaitingForPong())
      .on("close", (code) => this.close(code === MESSAGE_TOO_BIG ? "too_big" : "closed"));
  }

  get idleMs(): number {
    return Date.now() - this.#endedAt;
  }

  /** Sends a request. If its exchange does not end with the reply, the socket is closed, which stops the generation. */
  send(frame: Buffer, signal: AbortSignal, onReply: (socket: this, exchange: Exchange) => void): Exchange {
    const sentBefore = this.#connection.bytesWritten;
    const events = this.batcher.queue<ResponsesEvent>(signal, () => {
      this.#exchange = undefined;
      this.#endedAt = Date.now();
      if (events.error) return this.close();
      this.#socket.resume();
      this.#connection.unref();
      onReply(this, exchange);
    });
    events.onRoom = () => this.#exchange === exchange && this.#socket.resume();
    const bytesSent = (): number => this.#connection.bytesWritten - sentBefore;
    const exchange: Exchange = this.#exchange = { events, headers: new Headers(), output: [], bytesSent };
    addHeaders(exchange.headers, this.#handshakeHeaders);
    this.#handshakeHeaders = undefined;

    this.#connection.ref();
    if (this.idleMs > QUIET_MS) {
      // The ping goes first, so that its answer does not wait for a long upload.
      this.#socket.ping();
      this.#pongTimer = setTimeout(() => this.close("silent"), PONG_MS);
    }
    this.#socket.send(frame, { binary: false, compress: frame.length >= LEAST_COMPRESSED_BYTES });
    return exchange;
  }

  close(why: SocketLost["why"] = "closed"): void {
    this.#stopWaitingForPong();
    this.#exchange?.events.end(new SocketLost(why));
    this.#socket.terminate();
    this.onClose?.();
  }

  #stopWaitingForPong(): void {
    clearTimeout(this.#pongTimer);
    this.#pongTimer = undefined;
  }

  #read(data: Buffer): void {
    if (this.#pongTimer !== undefined) this.#stopWaitingForPong();
    const parsed = tryParseJson(data.toString());
    const event = isObject(parsed) ? parsed : unreadable("it sent a frame that is not a JSON object");
    const exchange = this.#exchange;
    if (!exchange) return void (event.type === "error" && this.close());
    if (event.delta === undefined && this.#isForTransport(event, exchange)) return;
    exchange.events.add(event, data.length);
    if (event.type === "response.completed" || event.type === "response.incomplete") exchange.events.end();
    else if (exchange.events.isFull) this.#socket.pause();
  }

  /** Notes what an event tells of the exchange, and says whether that is all that it tells. */
  #isForTransport(event: ResponsesEvent, exchange: Exchange): boolean {
    const { type, item, response, status, error } = event;
    if (type === "response.output_item.done" && isObject(item)) exchange.output.push(item);
    if (type === "response.completed" && isObject(response) && typeof response.id === "string") {
      exchange.responseId = response.id;
      if (Array.isArray(response.output) && response.output.length > 0) {
        exchange.output = response.output.filter(isObject);
      }
    }
    addHeaders(exchange.headers, event.headers);
    if (type === "error" && typeof status === "number" && status >= 400) {
      addHeaders(exchange.headers, isObject(error) && error.headers);
      exchange.events.end(fromUpstreamError(event, { status, headers: exchange.headers }));
      return true;
    }
    return type === "response.metadata" || ECHO.test(String(type));
  }
}
