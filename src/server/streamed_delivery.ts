import { nextTick } from "node:process";
import { IdleTimer } from "../util/idle_timer.ts";
import type { ProxyError } from "../protocol/proxy_error.ts";
import type { MessagesEvent } from "../protocol/messages/reply.ts";
import { formatEvent } from "../protocol/responses/event_stream.ts";
import type { Delivery } from "./delivery.ts";

export interface StreamOptions {
  headers(): Record<string, string>;
  /** Sent in place of the upstream's if the headers cannot wait for that. */
  start: () => MessagesEvent;
  keepAliveMs: number;
  onCancel(): void;
}

const SSE_HEADERS = {
  "content-type": "text/event-stream",
  // `no-transform` stops Deno from compressing, and so holding, the stream. The other line does that for nginx.
  "cache-control": "no-cache, no-transform",
  "x-accel-buffering": "no",
};

/** Writes that a client may be behind before the upstream is made to wait. */
const BACKLOG = { highWaterMark: 4 };

const encoder = new TextEncoder();

/**
 * The streaming reply. Headers are held until the first event, so that an early failure gets its true status, but no
 * longer than one keep-alive period. The events of one upstream chunk go out in one write.
 */
export class StreamedDelivery implements Delivery {
  #head = Promise.withResolvers<Response>();
  response: Promise<Response> = this.#head.promise;
  #controller: ReadableStreamDefaultController<Uint8Array> | undefined;
  #caughtUp: PromiseWithResolvers<void> | undefined;
  #unsent = "";
  #openThinking: number | undefined;
  #hasStarted = false;
  #hasEnded = false;
  #idle: IdleTimer;
  #options: StreamOptions;

  constructor(options: StreamOptions) {
    this.#options = options;
    this.#idle = new IdleTimer(options.keepAliveMs, () => this.#keepAlive());
  }

  send(event: MessagesEvent): Promise<void> | void {
    if (event.type === "message_start" && this.#hasStarted) return;
    this.#hasStarted = true;
    if (event.type === "content_block_start" && event.content_block.type === "thinking") {
      this.#openThinking = event.index;
    } else if (event.type === "content_block_stop") {
      this.#openThinking = undefined;
    }
    this.#write(event);
    if (event.type === "message_stop") this.#end();
    return this.#caughtUp?.promise;
  }

  fail(error: ProxyError): void {
    if (this.#hasStarted) this.#write({ type: "error", error });
    else this.#head.reject(error);
    this.#end();
  }

  /** Claude Code gives up on a long run of pings, but not on empty deltas in a thinking block. */
  #keepAlive(): void {
    if (this.#caughtUp) return;
    if (!this.#hasStarted) this.send(this.#options.start());
    const index = this.#openThinking;
    if (index === undefined) this.#write({ type: "ping" });
    else this.send({ type: "content_block_delta", index, delta: { type: "thinking_delta", thinking: "" } });
  }

  #write(event: MessagesEvent | { type: "ping" }): void {
    if (this.#hasEnded) return;
    if (!this.#unsent) nextTick(this.#flush);
    this.#unsent += formatEvent(event);
  }

  /** If the client has gone, Deno cancels the stream from inside `enqueue`, so the reply may have ended after this. */
  #flush = (): void => {
    if (!this.#unsent) return;
    const controller = this.#controller ?? this.#open();
    controller.enqueue(encoder.encode(this.#unsent));
    this.#unsent = "";
    this.#idle.touch();
    if (!this.#hasEnded && controller.desiredSize! <= 0) this.#caughtUp ??= Promise.withResolvers();
  };

  #open(): ReadableStreamDefaultController<Uint8Array> {
    this.#respond(
      new ReadableStream<Uint8Array>({
        start: (controller) => void (this.#controller = controller),
        pull: () => this.#resume(),
        cancel: () => {
          this.#unsent = "";
          this.#stop();
          this.#options.onCancel();
        },
      }, BACKLOG),
    );
    return this.#controller!;
  }

  #respond(body: BodyInit): void {
    this.#head.resolve(new Response(body, { headers: { ...SSE_HEADERS, ...this.#options.headers() } }));
  }

  #resume(): void {
    this.#caughtUp?.resolve();
    this.#caughtUp = undefined;
  }

  #end(): void {
    if (this.#hasEnded) return;
    if (this.#controller) {
      this.#flush();
      if (!this.#hasEnded) this.#controller.close();
    } else if (this.#unsent) {
      this.#respond(this.#unsent); // The whole reply came at once, and needs no stream.
      this.#unsent = "";
    }
    this.#stop();
  }

  #stop(): void {
    this.#hasEnded = true;
    this.#idle.stop();
    this.#resume();
  }
}
