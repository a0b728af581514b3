import { badUpstream } from "../proxy_error.ts";
import { LIMITS } from "../limits.ts";

/** An event in the form in which it goes over the wire. */
export function formatEvent(event: { type: string }): string {
  return `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
}

/** Throws if an upstream event of this length is over the limit. */
export function checkEventLength(length: number): void {
  if (length > LIMITS.eventLength) throw badUpstream("The upstream sent an event over the limit of 64 MiB.");
}

function fieldValue(line: string, start: number): string {
  return line.slice(line[start] === " " ? start + 1 : start);
}

/**
 * Gathers the lines of a reply into server-sent events. A reply that opens with a brace is no event stream but one
 * JSON document, and comes out as a single event named `json`.
 */
export class EventFramer {
  sawEvent = false;
  #onEvent: (name: string, data: string) => void;
  #isJson: boolean | undefined;
  #name = "";
  #data = "";

  constructor(onEvent: (name: string, data: string) => void) {
    this.#onEvent = onEvent;
  }

  push(line: string): void {
    if (line === "") return this.#isJson ? undefined : this.flush();
    this.#isJson ??= /^\s*\{/.test(line);
    if (this.#isJson) {
      this.#name = "json";
      this.#append(line);
    } else if (line.startsWith("data:")) {
      this.#append(fieldValue(line, "data:".length));
    } else if (line.startsWith("event:")) {
      this.#name = fieldValue(line, "event:".length);
    }
  }

  /** Hands over the event that has been gathered, if any. */
  flush(): void {
    const name = this.#name;
    const data = this.#data;
    this.#name = this.#data = "";
    if (!data) return;
    this.sawEvent = true;
    this.#onEvent(name, data);
  }

  #append(text: string): void {
    this.#data = this.#data ? `${this.#data}\n${text}` : text;
    checkEventLength(this.#data.length);
  }
}
