import type { MessagesEvent } from "../../protocol/messages/reply.ts";
import { toProxyError } from "../../protocol/proxy_error.ts";
import { EventParser } from "../../protocol/responses/event_stream.ts";
import type { ResponsesEvent } from "../../protocol/responses/events.ts";
import type { ReplyContext } from "../reply_context.ts";
import { ReplyTranslator } from "./reply_translator.ts";

/** Tells of what an upstream's reply holds beside its content. */
export interface StreamObserver {
  /** Gets each upstream event before it is translated. */
  onUpstreamEvent?: (event: Record<string, unknown>) => void;
}

type Controller = TransformStreamDefaultController<MessagesEvent>;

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
 * assertEquals((await foldMessage(events)).content, [{ type: "text", text: "Hi", citations: null }]);
 * ```
 */
export class MessagesStream extends TransformStream<string | string[], MessagesEvent> {
  /** Makes the transform for one reply, from the `reply` that {@linkcode toResponsesRequest} returns. */
  constructor(context: ReplyContext, observer: StreamObserver = {}) {
    const parser = new EventParser();
    const translator = new ReplyTranslator(context);

    function pass(controller: Controller, parse: () => ResponsesEvent[], isLast: boolean): void {
      if (translator.isComplete) return;
      try {
        const events = parse();
        for (const event of events) observer.onUpstreamEvent?.(event);
        for (const event of translator.translate(events)) controller.enqueue(event);
        if (isLast && !translator.isComplete) throw translator.errorForEarlyEnd();
      } catch (error) {
        // Erroring the stream would discard the events that still wait in it.
        for (const event of translator.fail(toProxyError(error))) controller.enqueue(event);
        controller.terminate();
      }
    }

    super({
      transform: (lines, controller) => pass(controller, () => parser.parse([lines].flat()), false),
      flush: (controller) => pass(controller, () => parser.end(), true),
    });
  }
}
