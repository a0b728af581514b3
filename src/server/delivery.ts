import type { Relay, Reply } from "../backends/backend.ts";
import type { MessagesEvent } from "../protocol/messages/reply.ts";
import { type ProxyError, toProxyError } from "../protocol/proxy_error.ts";
import type { Sink } from "../util/flow.ts";
import { IdleTimer } from "../util/idle_timer.ts";
import { sleep } from "../util/sleep.ts";
import type { Services } from "./endpoints/endpoint.ts";
import type { ReplyFormat } from "./reply_format.ts";
import type { RequestScope } from "./request_scope.ts";

export type Deliverable = Omit<Reply, "outcome"> | Relay;

// `no-transform` stops Deno from compressing, and so holding, what is written. The other header does that for nginx.
const UNBUFFERED = { "cache-control": "no-cache, no-transform", "x-accel-buffering": "no" };

/** Writes that a client may be behind before the upstream is made to wait. */
const BACKLOG = { highWaterMark: 4 };
const LONGEST_LOOK_MS = 64;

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
export class Delivery implements Sink<MessagesEvent[]> {
  #response = Promise.withResolvers<Response>();
  #headers: Record<string, string>;
  #body: ReadableStreamDefaultController<Uint8Array> | undefined;
  #status = 200;
  #isCancelled = false;
  #keepAlive: IdleTimer;
  #toBytes: Services["toBytes"];

  constructor(
    private format: ReplyFormat,
    private requestId: string,
    private scope: RequestScope,
    { keepAliveMs, toBytes }: Pick<Services, "keepAliveMs" | "toBytes">,
  ) {
    this.#toBytes = toBytes;
    this.#headers = { "content-type": format.contentType, "request-id": requestId };
    this.#keepAlive = new IdleTimer(keepAliveMs, () => this.#isBehind || this.#write(format.filler()));
  }

  /** Resolves when the status is known. */
  get response(): Promise<Response> {
    return this.#response.promise;
  }

  /** Resolves when the whole reply has been handed over. */
  async run(replying: Promise<Deliverable>): Promise<void> {
    try {
      const reply = await replying;
      Object.assign(this.#headers, reply.headers);
      if ("texts" in reply) return await this.#relay(reply);
      await reply.events(this);
    } catch (thrown) {
      const error = toProxyError(thrown); // A fault of ours must fail this one request, and not the process.
      this.#fail(error, [{ type: "error", error }]);
    } finally {
      this.#keepAlive.stop();
    }
  }

  take(batch: MessagesEvent[]): void | Promise<void> {
    const last = batch[batch.length - 1];
    if (last.type === "error") return this.#fail(last.error, batch);
    const text = this.format.encode(batch);
    if (last.type === "message_stop") return this.#end(text);
    if (!text) return;
    this.#keepAlive.touch();
    this.#write(text);
    if (this.#isBehind) return this.#demand();
  }

  /** The upstream keeps its own reply alive. */
  async #relay({ status, texts }: Relay): Promise<void> {
    this.#keepAlive.stop();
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

  /** Waits for the client to catch up. A `pull` callback would tell of that, but would cost promises on every write. */
  async #demand(): Promise<void> {
    for (let ms = 1; this.#isBehind && !this.scope.signal.aborted; ms = Math.min(ms * 2, LONGEST_LOOK_MS)) {
      await sleep(ms);
    }
  }

  #write(text: string): void {
    if (!this.#body) this.#respond(this.#openBody());
    if (!this.#isCancelled) this.#body!.enqueue(this.#toBytes(text));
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
      cancel: () => {
        this.#isCancelled = true;
        this.scope.clientLeft();
      },
    }, BACKLOG);
  }
}
