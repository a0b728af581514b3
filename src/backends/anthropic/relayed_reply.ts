import { LIMITS, TIER_NAME } from "../../protocol/limits.ts";
import { valueAt } from "../../protocol/messages/unchecked.ts";
import { badUpstream, type ProxyError } from "../../protocol/proxy_error.ts";
import { count, forEachCount } from "../../translate/usage.ts";
import type { BurstQueue } from "../../transport/burst_queue.ts";
import { fromNetworkError } from "../../transport/errors.ts";
import type { Watchdog } from "../../transport/watchdog.ts";
import { isObject, type JsonObject, tryParseJson } from "../../util/json.ts";
import type { Outcome } from "../backend.ts";
import { RelayedError, type Verbatim } from "./relayed_error.ts";

/** The few events that say something of the whole reply. No other is parsed. */
const TELLING_EVENT = /event: ?(message_start|message_delta|message_stop|error)\r?\ndata: ?([^\r\n]*)/g;

export type Head = Omit<Verbatim, "body">;

/** What only the reply tells. */
export type ReplyFacts =
  & Pick<Outcome, "usage" | "hourCacheWrites" | "webSearches" | "serviceTier" | "error" | "firstTokenAt">
  & {
    model?: string;
  };

/** The place after the last blank line, or 0. */
function endOfLastEvent(text: string): number {
  if (text.endsWith("\n\n")) return text.length;
  const ends = ["\n\n", "\n\r\n"].map((blank) => text.includes(blank) ? text.lastIndexOf(blank) + blank.length : 0);
  return Math.max(...ends);
}

/** Passes a reply's text on as it comes, in whole events, and reads its usage on the way. */
export class RelayedReply implements AsyncIterable<string> {
  #onEnd: ((facts: ReplyFacts) => void) | undefined;
  #isStream: boolean;
  /** What has come of an event, or of a body that is no stream, and has not been passed on. */
  #rest = "";
  #tail = "";
  /** What was read ahead, to tell a reply from a refusal. */
  #held = "";
  #usage: JsonObject = {};
  #model: unknown;
  #firstTokenAt: number | undefined;
  #error: ProxyError | undefined;
  /** The JSON of an error event. */
  #errorData: string | undefined;
  #isComplete = false;
  #hasEnded = false;

  constructor(
    private bursts: BurstQueue<string>,
    private head: Head,
    private call: { origin: string; watchdog: Watchdog; redact(text: string): string },
  ) {
    this.#isStream = head.status < 300 && head.headers["content-type"]?.includes("event-stream");
  }

  /** Calls back before the last text is given. */
  onEnd(callback: (facts: ReplyFacts) => void): void {
    this.#onEnd = callback;
  }

  /** Reads up to the first text or, with `toContent`, up to the first content. Gives the error that comes before it. */
  async begin(toContent: boolean): Promise<ProxyError | undefined> {
    do this.#held += await this.#readMore(); while (!this.#hasEnded && (toContent ? !this.#firstTokenAt : !this.#held));
    const error = this.#firstTokenAt && this.#isStream ? undefined : this.#error;
    if (!error || !this.#isStream || !this.#errorData) return error;
    return new RelayedError({ ...this.head, body: this.#held }, this.#errorData);
  }

  /** Throws if the reply is cut short. An error event of the upstream's own is only text. */
  async *[Symbol.asyncIterator](): AsyncGenerator<string> {
    for (let text = this.#held;; text = await this.#readMore()) {
      if (text) yield text;
      if (this.#hasEnded) break;
    }
    if (this.#error && !(this.#error instanceof RelayedError)) throw this.#error;
  }

  /** The whole reply, if it has all come at once. It then needs no stream. */
  get whole(): string | undefined {
    return this.#hasEnded && !this.#error ? this.#held : undefined;
  }

  async #readMore(): Promise<string> {
    const { watchdog } = this.call;
    watchdog.touch();
    const more = (await this.bursts.next()).join("");
    const isLast = this.bursts.isDrained;
    let text = "";
    if (this.#isStream) text = this.#readEvents(this.#takeWholeEvents(more));
    else if (isLast && !this.bursts.error) text = this.#readWhole(this.#rest + more);
    else this.#rest += more;

    if (this.#rest.length > LIMITS.replyLength) {
      watchdog.abort(badUpstream("The upstream's reply is over the limit of 64 MiB."));
    }
    if (this.#error) watchdog.abort(this.#error);
    if (isLast || this.#error) this.#end();
    else if (this.#isComplete) this.#report();
    return isLast && this.#isComplete && this.#isStream ? text + this.#rest : text;
  }

  /** Only the new text is searched, with the last two characters before it. */
  #takeWholeEvents(more: string): string {
    const end = endOfLastEvent(this.#tail + more) - this.#tail.length;
    this.#tail = (this.#tail + more.slice(-2)).slice(-2);
    const text = end > 0 ? this.#rest + more.slice(0, end) : "";
    this.#rest = end > 0 ? more.slice(end) : this.#rest + more;
    return text;
  }

  #readEvents(text: string): string {
    if (!this.#firstTokenAt && text.includes("content_block_start")) this.#firstTokenAt = performance.now();
    for (const [, name, data] of text.matchAll(TELLING_EVENT)) {
      const event = tryParseJson(data);
      if (name === "message_start") this.#readMessage(valueAt(event, "message"), { output_tokens: undefined });
      if (name === "message_delta") this.#readMessage(event);
      if (name === "message_stop") this.#isComplete = true;
      if (name !== "error") continue;
      this.#error = new RelayedError({ ...this.head, body: "" }, this.#errorData = this.call.redact(data));
      return this.call.redact(text);
    }
    return text;
  }

  #readWhole(text: string): string {
    this.#isComplete = true;
    if (this.head.status >= 400) this.#error = new RelayedError({ ...this.head, body: this.call.redact(text) });
    else this.#readMessage(tryParseJson(text));
    return text;
  }

  /** Later counts are totals, and replace the earlier. The output of `message_start` is not yet one. */
  #readMessage(message: unknown, over = {}): void {
    this.#model ??= valueAt(message, "model");
    const usage = valueAt(message, "usage");
    for (const [name, value] of isObject(usage) ? Object.entries({ ...usage, ...over }) : []) {
      this.#usage[name] = value ?? this.#usage[name];
    }
  }

  #end(): void {
    const cut = this.bursts.error ?? new Error("The stream ended early.");
    if (!this.#isComplete) this.#error ??= fromNetworkError(cut, this.call.origin);
    this.#hasEnded = true;
    this.call.watchdog.stop();
    this.#report();
  }

  #report(): void {
    const usage = this.#usage;
    const tier = usage.speed === "fast" ? "fast" : usage.service_tier;
    this.#onEnd?.({
      usage: forEachCount((field) => count(field === "thinking_tokens" ? usage.output_tokens_details : usage, field)),
      hourCacheWrites: count(usage.cache_creation, "ephemeral_1h_input_tokens"),
      webSearches: count(usage.server_tool_use, "web_search_requests") ?? (this.#error ? null : 0),
      serviceTier: typeof tier === "string" && TIER_NAME.test(tier) ? tier : null,
      model: typeof this.#model === "string"
        ? this.call.redact(this.#model).slice(0, LIMITS.modelNameLength)
        : undefined,
      error: this.#error,
      firstTokenAt: this.#firstTokenAt,
    });
  }
}
