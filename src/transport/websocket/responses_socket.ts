import type { Buffer } from "node:buffer";
import type { DeltaReader } from "../../protocol/responses/delta_reader.ts";
import { unreadable } from "../../protocol/responses/event_stream.ts";
import type { ResponsesEvent } from "../../protocol/responses/events.ts";
import { fromUpstreamError } from "../../protocol/responses/upstream_error.ts";
import { isObject, type JsonObject } from "../../util/json.ts";
import { BurstQueue } from "../burst_queue.ts";
import type { Frame } from "./frame_writer.ts";
import type { Handshake } from "./handshake.ts";

/** After a silence of this length, the line may have gone, as when a laptop has slept. */
const QUIET_MS = 1000;
const PONG_MS = 3000;
const MESSAGE_TOO_BIG = 1009;

/** These only echo the request, and can be large. */
const ECHO = /^response\.(created|queued|in_progress)$/;
/** A frame of this size is first looked at for its type, with which OpenAI begins every event. */
const LARGE_FRAME_BYTES = 2048;
const LEADING_TYPE = /^\{"type":"([\w.]+)"/;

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
  /** Resolves at the first output, or with the failure that has come in its place. */
  refusal: Promise<unknown>;
  /** The headers that events have carried, over those of the handshake if this is the socket's first exchange. */
  headers: Headers;
  /** The finished output items, in their order. */
  output: JsonObject[];
  /** Known once the response has completed. */
  responseId?: string;
  bytesSent: number;
}

function isLargeEcho(frame: Buffer): boolean {
  return frame.length >= LARGE_FRAME_BYTES && ECHO.test(frame.toString("latin1", 0, 64).match(LEADING_TYPE)?.[1] ?? "");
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
  #sender: Handshake["sender"];
  #handshakeHeaders: unknown;
  #exchange: Exchange | undefined;
  /** Resolves the exchange's `refusal`, until that has been done. */
  #onBegin: ((refusal: unknown) => void) | undefined;
  /** By the wall clock, which goes on while the machine sleeps. */
  #endedAt = Date.now();
  #pongTimer: ReturnType<typeof setTimeout> | undefined;

  constructor({ socket, response, sender }: Handshake, private reader: DeltaReader) {
    this.#socket = socket;
    this.#sender = sender;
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
  send(frame: Frame, signal: AbortSignal, onReply: (socket: this, exchange: Exchange) => void): Exchange {
    const events = new BurstQueue<ResponsesEvent>(signal, () => {
      this.#exchange = undefined;
      this.#begin(events.error);
      this.#endedAt = Date.now();
      if (events.error) return this.close();
      this.#socket.resume();
      this.#connection.unref();
      onReply(this, exchange);
    });
    events.whenThereIsRoom(() => this.#exchange === exchange && this.#socket.resume());
    const refusal = new Promise((resolve) => this.#onBegin = resolve);
    const exchange: Exchange = this.#exchange = { events, refusal, headers: new Headers(), output: [], bytesSent: 0 };
    addHeaders(exchange.headers, this.#handshakeHeaders);
    this.#handshakeHeaders = undefined;

    this.#connection.ref();
    if (this.idleMs > QUIET_MS) {
      // The ping goes first, so that its answer does not wait for a long upload.
      this.#socket.ping();
      this.#pongTimer = setTimeout(() => this.close("silent"), PONG_MS);
    }
    exchange.bytesSent = this.#sender.send(frame);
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
    if (isLargeEcho(data)) return;
    const parsed = this.reader.parse(data.toString());
    const event = isObject(parsed) ? parsed : unreadable("it sent a frame that is not a JSON object");
    const exchange = this.#exchange;
    if (!exchange) return void (event.type === "error" && this.close());
    if (event.delta === undefined && this.#isForTransport(event, exchange)) return;
    const { events } = exchange;
    events.add(event, data.length);
    if (this.#onBegin && (String(event.type).startsWith("response.") || events.isFull)) this.#begin();
    if (event.type === "response.completed" || event.type === "response.incomplete") events.end();
    else if (events.isFull) this.#socket.pause();
  }

  #begin(refusal?: unknown): void {
    this.#onBegin?.(refusal);
    this.#onBegin = undefined;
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
    if (type !== "error") return type === "response.metadata" || ECHO.test(String(type));
    if (typeof status === "number" && status >= 400) {
      addHeaders(exchange.headers, isObject(error) && error.headers);
      exchange.events.end(fromUpstreamError(event, { status, headers: exchange.headers }));
    } else if (this.#onBegin) exchange.events.end(fromUpstreamError(event));
    return exchange.events.hasEnded;
  }
}
