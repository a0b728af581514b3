import { badUpstream, ProxyError, toProxyError } from "../../protocol/proxy_error.ts";
import { isObject, type JsonObject, tryParseJson } from "../../util/json.ts";
import type { MessagesEvent } from "../../protocol/messages/reply.ts";
import type { ReplyContext } from "../reply_context.ts";
import { EventFramer } from "../../protocol/responses/event_stream.ts";
import { Translator } from "./translator.ts";

/** Tells of what an upstream's reply holds beside its content. */
export interface StreamObserver {
  /** Gets each upstream event before it is translated. */
  onUpstreamEvent?: (event: Record<string, unknown>) => void;
}

/** The code of the error for a stream that ends before its terminal event. */
export const STREAM_CUT = "stream_cut";

/** Events that are not even parsed. The first two only echo the request, and can be large. */
const IGNORED = ["response.created", "response.in_progress", "ping", "keepalive"];

function cutShort(sawEvent: boolean): ProxyError {
  const message = sawEvent
    ? "The upstream's stream ended before the reply was complete. Try again."
    : "The upstream's reply is not a Responses stream. Check the upstream URL, and any gateway before it.";
  return new ProxyError(502, message, { code: STREAM_CUT });
}

/** The event that stands for a whole JSON reply, from a server that does not stream. */
function wholeReply(body: JsonObject): JsonObject {
  const hasEnded = Array.isArray(body.output) && body.status !== "in_progress" && body.status !== "queued";
  return hasEnded ? { type: "response.completed", response: body } : { ...body, type: "error" };
}

type Controller = TransformStreamDefaultController<MessagesEvent>;

class LineTransformer implements Transformer<string | string[], MessagesEvent> {
  #framer = new EventFramer((name, data) => this.#onEvent(name, data));
  #translator!: Translator;
  #isLast = false;

  constructor(private context: ReplyContext, private observer: StreamObserver) {}

  start(controller: Controller): void {
    this.#translator = new Translator(this.context, (event) => controller.enqueue(event));
  }

  transform(lines: string | string[], controller: Controller): void {
    try {
      for (const line of typeof lines === "string" ? [lines] : lines) this.#framer.push(line);
    } catch (error) {
      this.#fail(error, controller);
    }
  }

  flush(controller: Controller): void {
    this.#isLast = true;
    try {
      this.#framer.flush();
      if (!this.#translator.ended) throw cutShort(this.#framer.sawEvent);
    } catch (error) {
      this.#fail(error, controller);
    }
  }

  /** Erroring the stream would discard the events that still wait in it. */
  #fail(error: unknown, controller: Controller): void {
    if (!this.#translator.ended) controller.enqueue({ type: "error", error: toProxyError(error) });
    controller.terminate();
  }

  #onEvent(name: string, data: string): void {
    if (this.#translator.ended || IGNORED.includes(name) || data === "[DONE]") return;
    const parsed = tryParseJson(data);
    if (!isObject(parsed)) {
      if (this.#isLast) return; // It was cut off.
      throw badUpstream("The upstream sent an event that is not a JSON object.");
    }
    const event = name === "json" ? wholeReply(parsed) : parsed;
    event.type ??= event.error ? "error" : name;
    this.observer.onUpstreamEvent?.(event);
    this.#translator.push(event);
  }
}

/**
 * Turns the lines of a Responses stream, singly or in batches, into Messages events. Each delta is passed on as it
 * arrives. A reply that fails or is cut short ends in an `error` event, and never in `message_stop`.
 *
 * @example
 * ```ts
 * import { foldMessage, MessagesStream, toResponsesRequest } from "@thinkthrough/proxy";
 * import { TextLineStream } from "@std/streams/text-line-stream";
 * import { assertEquals } from "@std/assert";
 *
 * const { reply } = toResponsesRequest({ model: "gpt-5.5", messages: [{ role: "user", content: "Hello" }] });
 * const upstream = new Response(
 *   'data: {"type":"response.output_text.delta","delta":"Hi"}\n\n' +
 *     'data: {"type":"response.completed","response":{}}\n\n',
 * );
 * const events = upstream.body!
 *   .pipeThrough(new TextDecoderStream())
 *   .pipeThrough(new TextLineStream({ allowCR: true }))
 *   .pipeThrough(new MessagesStream(reply));
 * assertEquals((await foldMessage(events)).content, [{ type: "text", text: "Hi" }]);
 * ```
 */
export class MessagesStream extends TransformStream<string | string[], MessagesEvent> {
  /** Makes the transform for one reply, from the `reply` that {@linkcode toResponsesRequest} returns. */
  constructor(context: ReplyContext, observer: StreamObserver = {}) {
    super(new LineTransformer(context, observer));
  }
}
