import { isObject, type JsonObject, tryParseJson } from "../../util/json.ts";
import { LIMITS } from "../limits.ts";
import { BAD_UPSTREAM, badUpstream } from "../proxy_error.ts";
import type { DeltaReader } from "./delta_reader.ts";
import type { ResponsesEvent } from "./events.ts";

/** Events that are not even parsed. The first two only echo the request, and can be large. */
const IGNORED = ["response.created", "response.in_progress", "ping", "keepalive"];

/** Throws if an upstream event of this length is over the limit. */
export function checkEventLength(length: number): void {
  if (length > LIMITS.eventLength) throw badUpstream("The upstream sent an event over the limit of 64 MiB.");
}

function fieldValue(line: string, start: number): string {
  return line.slice(line[start] === " " ? start + 1 : start);
}

/** What cannot be read becomes an error event, so that it keeps its place among the events that could. */
export function unreadable(message: string): ResponsesEvent {
  return { type: "error", error: { code: BAD_UPSTREAM, message } };
}

/** The event that stands for a whole JSON reply, from a server that does not stream. */
function fromWholeReply(body: JsonObject): ResponsesEvent {
  const hasEnded = Array.isArray(body.output) && body.status !== "in_progress" && body.status !== "queued";
  return hasEnded ? { type: "response.completed", response: body } : { ...body, type: "error" };
}

/** Gathers the lines of a reply into server-sent events, and parses them. */
export class EventParser {
  /** A reply that opens with a brace is no event stream, but one JSON document. */
  #isDocument: boolean | undefined;
  #hasSeenEvent = false;
  #name = "";
  #data = "";

  constructor(private parseJson: (text: string) => unknown = tryParseJson) {}

  /** Returns the events that these lines complete. */
  parse(lines: readonly string[]): ResponsesEvent[] {
    const events: ResponsesEvent[] = [];
    for (const line of lines) {
      if (line !== "") this.#readLine(line);
      else if (!this.#isDocument) this.#completeEvent(events, unreadable);
    }
    return events;
  }

  /** Returns what is left at the end of the reply. A last event that does not parse was cut off, and is left out. */
  end(): ResponsesEvent[] {
    const events: ResponsesEvent[] = [];
    this.#completeEvent(events);
    if (this.#hasSeenEvent) return events;
    return [unreadable("its reply is not a Responses stream. Check the upstream URL, and any gateway before it")];
  }

  #readLine(line: string): void {
    this.#isDocument ??= /^\s*\{/.test(line);
    if (this.#isDocument) this.#addData(line);
    else if (line.startsWith("data:")) this.#addData(fieldValue(line, "data:".length));
    else if (line.startsWith("event:")) this.#name = fieldValue(line, "event:".length);
  }

  #addData(text: string): void {
    this.#data = this.#data ? `${this.#data}\n${text}` : text;
    checkEventLength(this.#data.length);
  }

  #completeEvent(events: ResponsesEvent[], toErrorEvent?: typeof unreadable): void {
    const name = this.#name;
    const data = this.#data;
    this.#name = this.#data = "";
    if (!data) return;
    this.#hasSeenEvent = true;
    if (IGNORED.includes(name) || data === "[DONE]") return;

    const event = this.parseJson(data);
    if (isObject(event)) {
      event.type ??= event.error ? "error" : name;
      events.push(this.#isDocument ? fromWholeReply(event) : event);
    } else if (toErrorEvent) {
      events.push(toErrorEvent("it sent an event that is not a JSON object"));
    }
  }
}

/**
 * Turns batches of lines into batches of parsed events. Lines that complete no event give an empty batch, which still
 * tells the reader that the upstream is alive.
 */
export class ResponsesEventStream extends TransformStream<string[], ResponsesEvent[]> {
  constructor(reader: DeltaReader) {
    const parser = new EventParser(reader.parse);
    super({
      transform: (lines, controller) => controller.enqueue(parser.parse(lines)),
      flush(controller): void {
        const events = parser.end();
        if (events.length > 0) controller.enqueue(events);
      },
    });
  }
}
