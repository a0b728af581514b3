import { STATUS_CODE } from "@std/http/status";
import { LIMITS } from "../protocol/limits.ts";
import type { MessagesEvent } from "../protocol/messages/reply.ts";
import type { ProxyError } from "../protocol/proxy_error.ts";
import type { ResponsesEvent } from "../protocol/responses/events.ts";
import type { Translation } from "../translate/request/to_responses_request.ts";
import { Translator } from "../translate/response/translator.ts";
import { toTokenCounts } from "../translate/usage.ts";
import { explainError, fromNetworkError } from "../transport/errors.ts";
import { type Quota, quotaOfEvents, quotaOfHeaders, toQuotaHeaders } from "../transport/quota.ts";
import type { Redact } from "../transport/redact.ts";
import type { Transport, UpstreamReply } from "../transport/transport.ts";
import type { Upstream } from "../transport/upstream.ts";
import { Watchdog } from "../transport/watchdog.ts";
import { within } from "../util/abortable.ts";
import type { Outcome, Reply } from "./backend.ts";

/** How long the upstream gets after its terminal event: to give the reason for a failure, or to end its body. */
const LINGER_MS = 1000;

type EventReader = ReadableStreamDefaultReader<ResponsesEvent[]>;

/** A reply, with its error if it failed before any output. Only such a request may be tried again. */
export interface AttemptedReply extends Reply {
  refusal?: ProxyError;
}

async function* startingWith<T>(first: T, rest: AsyncIterable<T>): AsyncGenerator<T> {
  yield first;
  yield* rest;
}

/** One try at a reply. It sends the request, and translates the upstream's events no faster than they are taken. */
export class Attempt {
  #outcome = Promise.withResolvers<Outcome>();
  #asked: Pick<Outcome, "conversationId" | "model" | "effort">;
  #translator: Translator;
  #watchdog: Watchdog;
  #redact: Redact | undefined;
  #quota: Quota | undefined;
  #firstTokenAt: number | undefined;

  private constructor(private upstream: Upstream, translation: Translation, isLive: boolean, signal: AbortSignal) {
    const { body, reply, conversationId } = translation;
    this.#asked = { conversationId, model: body.model, effort: body.reasoning?.effort ?? null };
    this.#translator = new Translator(reply, isLive);
    this.#watchdog = new Watchdog(upstream.origin, upstream.idleTimeoutMs, signal);
  }

  /** Resolves at the first output or failure, and never rejects. `isLive` says whether the client is streaming. */
  static async start(
    transport: Transport,
    translation: Translation,
    isLive: boolean,
    signal: AbortSignal,
  ): Promise<AttemptedReply> {
    const attempt = new Attempt(transport.upstream, translation, isLive, signal);
    const batches = attempt.#translate(transport.send(translation.body, attempt.#watchdog.signal));
    const first = (await batches.next()).value!;
    return {
      headers: toQuotaHeaders(attempt.#quota),
      events: startingWith(first, batches),
      outcome: attempt.#outcome.promise,
      refusal: first[0].type === "error" ? first[0].error : undefined,
    };
  }

  async *#translate(sending: Promise<UpstreamReply>): AsyncGenerator<MessagesEvent[], undefined> {
    const translator = this.#translator;
    let batch: MessagesEvent[];
    try {
      const { headers, events, redact } = await sending;
      this.#redact = redact;
      this.#quota = quotaOfHeaders(headers);
      const reader = events.getReader();
      while (true) {
        const upstreamEvents = await this.#read(reader);
        this.#quota = quotaOfEvents(upstreamEvents) ?? this.#quota;
        batch = translator.translate(upstreamEvents);
        if (translator.hasFirstToken) this.#firstTokenAt ??= performance.now();
        if (translator.isComplete) break;
        if (batch.length > 0) yield batch;
      }
      this.#linger(reader);
    } catch (thrown) {
      const error = explainError(thrown, this.upstream, this.#redact);
      Object.assign(error.headers, toQuotaHeaders(this.#quota, error.status === STATUS_CODE.TooManyRequests));
      this.#watchdog.abort(error);
      batch = translator.fail(error);
    }
    this.#outcome.resolve(this.#toOutcome(batch));
    yield batch;
  }

  async #read(reader: EventReader): Promise<ResponsesEvent[]> {
    this.#watchdog.signal.throwIfAborted();
    this.#watchdog.touch();
    let next: ReadableStreamReadResult<ResponsesEvent[]> | undefined;
    try {
      next = await (this.#translator.response ? within(LINGER_MS, reader.read()) : reader.read());
    } catch (error) {
      throw fromNetworkError(error, this.upstream.origin);
    }
    if (!next?.value) throw this.#translator.errorForEarlyEnd();
    return next.value;
  }

  /** Reads on to the end of a finished reply, so that its connection can be used again. */
  async #linger(reader: EventReader): Promise<void> {
    this.#watchdog.stop();
    const timer = setTimeout(() => this.#watchdog.abort(), LINGER_MS);
    try {
      while (!(await reader.read()).done);
    } catch {
      this.#watchdog.abort(); // The reply is whole, so only its connection is lost.
    }
    clearTimeout(timer);
  }

  #toOutcome(lastBatch: MessagesEvent[]): Outcome {
    const { response } = this.#translator;
    const answered = response?.model && this.#redact!(response.model).slice(0, LIMITS.modelNameLength);
    const end = lastBatch.findLast((event) => event.type === "message_delta");
    return {
      ...this.#asked,
      ...answered && { model: answered },
      route: this.upstream.name,
      error: lastBatch.find((event) => event.type === "error")?.error,
      firstTokenAt: this.#firstTokenAt,
      usage: toTokenCounts(response?.usage),
      webSearches: end ? end.usage.server_tool_use?.web_search_requests ?? 0 : null,
      quota: this.#quota ?? null,
    };
  }
}
