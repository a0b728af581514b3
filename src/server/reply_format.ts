import type { MessagesEvent } from "../protocol/messages/reply.ts";
import { MessageFold } from "../translate/response/fold.ts";

/** How a reply is written for the client. */
export interface ReplyFormat {
  readonly contentType: string;
  /** Whether an error can follow what has been written. If it cannot, the connection is broken to tell of it. */
  readonly carriesErrors: boolean;
  encode(events: MessagesEvent[]): string;
  /** What to write when there has been nothing to say for a while. */
  filler(): string;
}

/** An event in the form in which it goes over the wire. */
export function formatEvent(event: { type: string }): string {
  return `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
}

/** Server-sent events. */
export class Streamed implements ReplyFormat {
  readonly contentType = "text/event-stream";
  readonly carriesErrors = true;
  #opening: string;
  #opensItself: boolean;
  #openThinking: number | undefined;

  /** `start` opens the message, so that the filler can come before the upstream's first output. */
  constructor(start?: MessagesEvent) {
    this.#opening = start ? formatEvent(start) : "";
    this.#opensItself = start !== undefined;
  }

  encode(events: (MessagesEvent | { type: "ping" })[]): string {
    let text = this.#opening;
    this.#opening = "";
    for (const event of events) {
      if (event.type === "content_block_stop") this.#openThinking = undefined;
      if (event.type === "content_block_start" && event.content_block.type === "thinking") {
        this.#openThinking = event.index;
      }
      if (event.type !== "message_start" || !this.#opensItself) text += formatEvent(event);
    }
    return text;
  }

  /** Claude Code gives up on a long run of pings, but not on empty deltas in a thinking block. */
  filler(): string {
    if (this.#openThinking === undefined) return this.encode([{ type: "ping" }]);
    const delta = { type: "thinking_delta", thinking: "", estimated_tokens: null } as const;
    return this.encode([{ type: "content_block_delta", index: this.#openThinking, delta }]);
  }
}

/** One JSON message, folded from the same events. */
export class Folded implements ReplyFormat {
  readonly contentType = "application/json";
  readonly carriesErrors = false;
  #fold = new MessageFold();

  encode(events: MessagesEvent[]): string {
    const last = events.at(-1)!;
    if (last.type === "error") return JSON.stringify(last);
    return JSON.stringify(events.map((event) => this.#fold.push(event)).at(-1)) ?? "";
  }

  /** JSON may begin with any number of blanks. */
  filler(): string {
    return " ";
  }
}
