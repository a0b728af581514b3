import { badUpstream } from "../../protocol/proxy_error.ts";
import { isObject, nestsWithin, parseFinishedMembers, parseKeepingDigits } from "../../util/json.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { BlockDelta, ContentBlock, Message, MessagesEvent } from "../../protocol/messages/reply.ts";

function toInput(json: string): unknown {
  let input: unknown;
  try {
    input = parseKeepingDigits(json);
  } catch {
    input = parseFinishedMembers(json); // As Anthropic's SDK reads a cut call from a stream.
  }
  return isObject(input) && nestsWithin(input, LIMITS.nesting + 1) ? input : {};
}

/** Adds events to a message, one at a time. */
export class MessageFold {
  #message: Message | undefined;
  #block: ContentBlock | undefined;
  #json = "";

  /** Returns the message once its last event has come. */
  push(event: MessagesEvent): Message | undefined {
    switch (event.type) {
      case "message_start":
        this.#message = { ...event.message, content: [] };
        break;
      case "content_block_start":
        this.#message?.content.push(this.#block = { ...event.content_block });
        this.#json = "";
        break;
      case "content_block_delta":
        if (this.#block) this.#extend(this.#block, event.delta);
        break;
      case "content_block_stop":
        if (this.#json && this.#block && "input" in this.#block) this.#block.input = toInput(this.#json);
        break;
      case "message_delta":
        if (this.#message) Object.assign(this.#message, event.delta, { usage: event.usage });
        break;
      case "message_stop":
        return this.#message;
      case "error":
        throw event.error;
    }
  }

  #extend(block: ContentBlock, delta: BlockDelta): void {
    if (delta.type === "input_json_delta") this.#json += delta.partial_json;
    else if (block.type === "text") {
      if (delta.type === "text_delta") block.text += delta.text;
      if (delta.type === "citations_delta") (block.citations ??= []).push(delta.citation);
    } else if (block.type === "thinking") {
      if (delta.type === "thinking_delta") block.thinking += delta.thinking;
      if (delta.type === "signature_delta") block.signature = delta.signature;
    } else if (block.type === "compaction" && delta.type === "compaction_delta") block.content = delta.content;
  }
}

/**
 * Folds the events of a reply into the message that a non-streaming request gets. In a tool's input, an integer too
 * large for a `number` is kept as `JSON.rawJSON`, so that it is serialised unchanged.
 *
 * @throws {ProxyError} If the events hold an error, or end before `message_stop`.
 *
 * @example
 * ```ts
 * import { foldMessage, MessagesStream, toResponsesRequest } from "@thinkthrough/proxy";
 * import { assertEquals } from "@std/assert";
 *
 * const { reply } = toResponsesRequest({ model: "gpt-5.5", messages: [{ role: "user", content: "Hello" }] });
 * const lines = ReadableStream.from(['data: {"type":"response.completed","response":{}}', ""]);
 * const message = await foldMessage(lines.pipeThrough(new MessagesStream(reply)));
 * assertEquals(message.stop_reason, "end_turn");
 * ```
 */
export async function foldMessage(events: AsyncIterable<MessagesEvent> | Iterable<MessagesEvent>): Promise<Message> {
  const fold = new MessageFold();
  for await (const event of events) {
    const message = fold.push(event);
    if (message) return message;
  }
  throw badUpstream("The events ended before the message did.");
}
