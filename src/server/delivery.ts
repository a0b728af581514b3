import type { Relay, Reply } from "../backends/backend.ts";
import type { MessagesEvent } from "../protocol/messages/reply.ts";
import { type ProxyError, toProxyError } from "../protocol/proxy_error.ts";
import { MessageFold } from "../translate/response/fold.ts";
import { abortable } from "../util/abortable.ts";
import { IdleTimer } from "../util/idle_timer.ts";
import type { RequestScope } from "./request_scope.ts";

export type Deliverable = Omit<Reply, "outcome"> | Relay;

/** How a reply is written for the client. */
export interface ReplyFormat {
  contentType: string;
  /** Whether an error can follow what has been written. If it cannot, the connection is broken to tell of it. */
  carriesErrors: boolean;
  encode(events: MessagesEvent[]): string;
  /** What to write when there has been nothing to say for a while. */
  filler(): string;
}

/** An event in the form in which it goes over the wire. */
export function formatEvent(event: { type: string }): string {
  return `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
}

/** Server-sent events. `start` opens the message, so that the filler can come before the upstream's first output. */
export function streamed(start?: MessagesEvent): ReplyFormat {
  let opening = start ? formatEvent(start) : "";
  let openThinking: number | undefined;
  function encode(events: (MessagesEvent | { type: "ping" })[]): string {
    let text = opening;
    opening = "";
    for (const event of events) {
      if (event.type === "content_block_stop") openThinking = undefined;
      if (event.type === "content_block_start" && event.content_block.type === "thinking") openThinking = event.index;
      if (event.type !== "message_start" || !start) text += formatEvent(event);
    }
    return text;
  }
  /** Claude Code gives up on a long run of pings, but not on empty deltas in a thinking block. */
  function filler(): string {
    if (openThinking === undefined) return encode([{ type: "ping" }]);
    const delta = { type: "thinking_delta", thinking: "", estimated_tokens: null } as const;
    return encode([{ type: "content_block_delta", index: openThinking, delta }]);
  }
  return { contentType: "text/event-stream", carriesErrors: true, encode, filler };
}

/** One JSON message, folded from the same events. JSON may begin with any number of blanks. */
export function folded(): ReplyFormat {
  const fold = new MessageFold();
  function encode(events: MessagesEvent[]): string {
    const last = events.at(-1)!;
    if (last.type === "error") return JSON.stringify(last);
    return JSON.stringify(events.map((event) => fold.push(event)).at(-1)) ?? "";
  }
  return { contentType: "application/json", carriesErrors: false, encode, filler: () => " " };
}

// `no-transform` stops Deno from compressing, and so holding, what is written. The other header does that for nginx.
const UNBUFFERED = { "cache-control": "no-cache, no-transform", "x-accel-buffering": "no" };

/** Writes that a client may be behind before the upstream is made to wait. */
const BACKLOG = { highWaterMark: 4 };

const encoder = new TextEncoder();

/** Deno prints the error that breaks a body. So it is one line, without the upstream's words. */
function toBreak({ code }: ProxyError): Error {
  const error = new Error(`thinkthrough: broke off a non-streaming reply that failed after it had begun (${code}).`);
  return Object.assign(error, { stack: error.message });
}

/**
 * Gets a reply to its client. The status is held back until there is something to write, so that an early failure
 * gets its true one. But Deno notices a client that leaves only once it has the status, and clients give up on
 * silence, so after each `keepAliveMs` without a write, the format's filler is written.
 */
export class Delivery {
  #response = Promise.withResolvers<Response>();
  #headers: Record<string, string>;
  #body: ReadableStreamDefaultController<Uint8Array> | undefined;
  #status = 200;
  #isCancelled = false;
  #onDemand: (() => void) | undefined;

  constructor(private format: ReplyFormat, private requestId: string, private scope: RequestScope) {
    this.#headers = { "content-type": format.contentType, "request-id": requestId };
  }

  /** Resolves when the status is known. */
  get response(): Promise<Response> {
    return this.#response.promise;
  }

  /** Resolves when the whole reply has been handed over. */
  async run(replying: Promise<Deliverable>, keepAliveMs: number): Promise<void> {
    const keepAlive = new IdleTimer(keepAliveMs, () => this.#isBehind || this.#write(this.format.filler()));
    try {
      const reply = await replying;
      Object.assign(this.#headers, reply.headers);
      if ("texts" in reply) return await this.#relay(reply, keepAlive);
      await reply.events((batch) => this.#deliver(batch, keepAlive));
    } catch (thrown) {
      const error = toProxyError(thrown); // A fault of ours must fail this one request, and not the process.
      this.#fail(error, [{ type: "error", error }]);
    } finally {
      keepAlive.stop();
    }
  }

  #deliver(batch: MessagesEvent[], keepAlive: IdleTimer): void | Promise<void> {
    const last = batch[batch.length - 1];
    if (last.type === "error") return this.#fail(last.error, batch);
    const text = this.format.encode(batch);
    if (last.type === "message_stop") return this.#end(text);
    if (!text) return;
    keepAlive.touch();
    this.#write(text);
    if (this.#isBehind) return this.#demand();
  }

  /** The upstream keeps its own reply alive. */
  async #relay({ status, texts }: Relay, keepAlive: IdleTimer): Promise<void> {
    keepAlive.stop();
    this.#status = status;
    if (texts.whole !== undefined) return this.#end(texts.whole);
    for await (const text of texts) {
      this.#write(text);
      if (this.#isBehind) await this.#demand();
    }
    this.#end("");
  }

  get #isBehind(): boolean {
    return this.#body !== undefined && this.#body.desiredSize! <= 0;
  }

  #demand(): Promise<void> {
    return abortable(new Promise<void>((resolve) => this.#onDemand = resolve), this.scope.signal).catch(() => {});
  }

  #write(text: string): void {
    if (!this.#body) this.#respond(this.#openBody());
    if (!this.#isCancelled) this.#body!.enqueue(encoder.encode(text));
  }

  #end(text: string): void {
    if (!this.#body) return this.#respond(text); // The whole reply came at once, and needs no stream.
    if (text) this.#write(text);
    // If the client has gone, Deno cancels the body from inside that write.
    if (!this.#isCancelled) this.#body.close();
  }

  #fail(error: ProxyError, batch: MessagesEvent[]): void {
    const showsContent = this.format.carriesErrors && batch.some((event) => "index" in event);
    if (!this.#body && !showsContent) return this.#response.resolve(error.toResponse(this.requestId));
    const text = this.format.encode(batch);
    if (this.format.carriesErrors) return this.#end(text);
    this.#write(text);
    setTimeout(() => this.#body!.error(toBreak(error)));
  }

  #respond(body: BodyInit): void {
    this.#response.resolve(new Response(body, { status: this.#status, headers: this.#headers }));
  }

  #openBody(): ReadableStream<Uint8Array> {
    Object.assign(this.#headers, UNBUFFERED);
    return new ReadableStream({
      start: (controller) => void (this.#body = controller),
      pull: () => this.#onDemand?.(),
      cancel: () => {
        this.#isCancelled = true;
        this.scope.clientLeft();
      },
    }, BACKLOG);
  }
}
