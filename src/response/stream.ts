import { badUpstream, ProxyError } from "../wire/error.ts";
import { isObject, type JsonObject, tryParseJson } from "../wire/json.ts";
import type { MessagesEvent } from "../wire/messages_reply.ts";
import type { ReplyContext } from "../wire/reply_context.ts";
import { EventFramer } from "../wire/sse.ts";
import { Translator } from "./translator.ts";

/** Tells of what an upstream's reply holds beside its content. */
export interface StreamObserver {
  /** Gets each upstream event before it is translated. */
  onUpstreamEvent?: (event: Record<string, unknown>) => void;
}

/** The code of the error for a stream that ends before its terminal event. */
export const STREAM_CUT = "stream_cut";

/** These only echo the request, and can be large, so they are not even parsed. */
const ECHOES = ["response.created", "response.in_progress"];

/** The event that stands for a whole JSON reply, from a server that does not stream. */
function wholeReply(body: JsonObject): JsonObject {
  const hasEnded = Array.isArray(body.output) && body.status !== "in_progress" && body.status !== "queued";
  return hasEnded ? { type: "response.completed", response: body } : { ...body, type: "error" };
}

/**
 * Turns the lines of a Responses stream into Messages events. Each delta is passed on as it arrives. A reply that
 * fails or is cut short errors the stream with a {@linkcode ProxyError}, and never ends in `message_stop`.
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
export class MessagesStream extends TransformStream<string, MessagesEvent> {
  /** Makes the transform for one reply, from the `reply` that {@linkcode toResponsesRequest} returns. */
  constructor(context: ReplyContext, { onUpstreamEvent }: StreamObserver = {}) {
    let translator: Translator;
    let isLast = false;
    const framer = new EventFramer((name, data) => {
      if (translator.ended || ECHOES.includes(name) || data === "[DONE]") return;
      const parsed = tryParseJson(data);
      if (!isObject(parsed)) {
        if (isLast || name === "ping" || name === "keepalive") return;
        throw badUpstream("The upstream sent an event that is not a JSON object.");
      }
      const event = name === "json" ? wholeReply(parsed) : parsed;
      event.type ??= event.error ? "error" : name;
      onUpstreamEvent?.(event);
      translator.push(event);
    });

    super({
      start(controller): void {
        translator = new Translator(context, (event) => controller.enqueue(event));
      },
      transform: (line) => framer.push(line),
      flush(): void {
        isLast = true;
        framer.flush();
        if (translator.ended) return;
        const message = framer.sawEvent
          ? "The upstream's stream ended before the reply was complete. Try again."
          : "The upstream's reply is not a Responses stream. Check the upstream URL, and any gateway before it.";
        throw new ProxyError(502, message, { code: STREAM_CUT });
      },
    });
  }
}
