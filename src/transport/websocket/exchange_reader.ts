import type { ResponsesEvent } from "../../protocol/responses/events.ts";
import { fromUpstreamError } from "../../protocol/responses/upstream_error.ts";
import type { BurstQueue } from "../batching.ts";
import type { EventReader } from "../transport.ts";

function isOutputOrError({ type }: ResponsesEvent): boolean {
  return type === "error" || String(type).startsWith("response.");
}

/** Reads the events of one exchange, and can first look ahead to see whether it has been refused. */
export class ExchangeReader implements EventReader {
  /** Called with what ended the events, if they did not end by themselves. */
  onFailure: ((error: unknown) => void) | undefined;
  #waiting: ResponsesEvent[] = [];

  constructor(private queue: BurstQueue<ResponsesEvent>) {}

  /** Waits for the first output. Gives the failure that has come in its place, if one has. */
  async findRefusal(): Promise<unknown> {
    while (!this.#waiting.some(isOutputOrError)) {
      if (this.queue.isDrained) return this.queue.error;
      this.#waiting = this.#waiting.concat(await this.queue.next());
    }
    const first = this.#waiting.find(isOutputOrError)!;
    if (first.type !== "error") return undefined;
    const error = fromUpstreamError(first);
    this.queue.end(error);
    return error;
  }

  async read(): Promise<{ done: boolean; value?: ResponsesEvent[] }> {
    const value = this.#waiting.length > 0 || this.queue.isDrained ? this.#waiting.splice(0) : await this.queue.next();
    if (value.length > 0) return { done: false, value };
    if (!this.queue.error) return { done: true };
    this.onFailure?.(this.queue.error);
    throw this.queue.error;
  }
}
