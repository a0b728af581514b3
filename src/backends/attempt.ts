import { STATUS_CODE } from "@std/http/status";
import type { MessagesEvent } from "../protocol/messages/reply.ts";
import type { MessagesRequest } from "../protocol/messages/request.ts";
import type { ResponsesEvent } from "../protocol/responses/events.ts";
import type { ResponsesRequest } from "../protocol/responses/request.ts";
import type { ReplyContext } from "../translate/reply_context.ts";
import type { TranslatedTurn } from "../translate/request/to_responses_request.ts";
import { isTurnState } from "../translate/signature_notes.ts";
import { ReplyTranslator } from "../translate/response/reply_translator.ts";
import { explainError, fromNetworkError } from "../transport/errors.ts";
import { quotaOfEvents, quotaOfHeaders, toQuotaHeaders } from "../transport/quota.ts";
import type { Redact } from "../transport/redact.ts";
import type { Transport, UpstreamReply } from "../transport/transport.ts";
import type { Upstream } from "../transport/upstream.ts";
import { Watchdog } from "../transport/watchdog.ts";
import type { Sink } from "../util/flow.ts";
import type { Outcome, Reply } from "./backend.ts";
import { type Expectations, noteEnd, noteResponse } from "./outcome.ts";
import { explainRefusedMedia } from "./refused_media.ts";

/** How long the upstream gets after its terminal event: to give the reason for a failure, or to end its body. */
const LINGER_MS = 1000;

/** What an attempt sends. */
export interface AttemptPlan {
  request: MessagesRequest;
  owner: string | undefined;
  translated: TranslatedTurn;
  turnState?: string;
  /** What is known before it is sent. The attempt completes it. */
  outcome: Outcome;
}

export interface AttemptedReply extends Reply {
  /** The turn state that was sent or, if none was, the one that came. */
  turnState?: string;
}

/** One try at a reply. It sends the request, and translates the upstream's events no faster than they are taken. */
export class Attempt implements Sink<ResponsesEvent[]> {
  #outcome: Outcome;
  #ending = Promise.withResolvers<Outcome>();
  #expected: Expectations;
  /** It is needed to explain a refusal, and let go of at the first output. */
  #body: ResponsesRequest | undefined;
  #turnState: string | undefined;
  #context: ReplyContext;
  /** Whether no earlier signature carries the turn state. */
  #notesTurnState: boolean;
  #translator: ReplyTranslator;
  #watchdog: Watchdog;
  #beginning = Promise.withResolvers<AttemptedReply>();
  /** Known once the reply has begun and has been taken. */
  #sink: Sink<MessagesEvent[]> | undefined;
  /** Resolves when the last batch has been taken. */
  #delivery = Promise.withResolvers<void>();
  #firstTokenAt: number | undefined;
  #hasEnded = false;
  #hasUpstreamEnded = false;
  #lingering: ReturnType<typeof setTimeout> | undefined;
  #redact: Redact | undefined;

  private constructor(private upstream: Upstream, plan: AttemptPlan, signal: AbortSignal) {
    const { body, reply, userTurn } = plan.translated;
    this.#outcome = plan.outcome;
    this.#expected = { maxTokens: plan.request.max_tokens ?? Infinity, isFast: body.service_tier === "priority" };
    this.#body = body;
    this.#turnState = plan.turnState;
    this.#context = reply;
    this.#notesTurnState = userTurn?.state === undefined;
    this.#translator = new ReplyTranslator(reply, plan.request.stream === true);
    this.#watchdog = new Watchdog(upstream.origin, upstream.idleTimeoutMs, signal);
  }

  /** Resolves at the first output or failure, and never rejects. */
  static start(transport: Transport, plan: AttemptPlan, signal: AbortSignal): Promise<AttemptedReply> {
    const attempt = new Attempt(transport.upstream, plan, signal);
    const { translated: { body, reply }, turnState, owner } = plan;
    const turn = { body, turnState, owner, takesNotes: reply.thinking !== "none" };
    attempt.#run(transport.send(turn, attempt.#watchdog.signal));
    return attempt.#beginning.promise;
  }

  /** Reads on to the end of the upstream's events, past that of the reply, so that its connection can be used again. */
  async #run(sending: Promise<UpstreamReply>): Promise<void> {
    try {
      const reply = await sending;
      this.#noteHead(reply);
      await reply.events(this).catch((error) => {
        throw fromNetworkError(error, this.upstream.origin);
      });
      if (!this.#hasEnded) throw this.#translator.errorForEarlyEnd();
    } catch (error) {
      this.#fail(error);
    }
    this.#hasUpstreamEnded = true;
    clearTimeout(this.#lingering);
  }

  #noteHead({ headers, turnState, redact, transport, bytesSent, previousEnd }: UpstreamReply): void {
    Object.assign(this.#outcome, { transport, bytesSent, quota: quotaOfHeaders(headers) ?? null });
    if (turnState && isTurnState(turnState)) this.#turnState ??= turnState;
    const notes = this.#context.notes!;
    if (this.#notesTurnState) notes.turnState = this.#turnState;
    if (previousEnd) [notes.previousEnd, this.#context.needsNotes] = [previousEnd, true];
    this.#redact = redact;
  }

  take(events: ResponsesEvent[]): void | Promise<void> {
    if (this.#hasEnded) return;
    const translator = this.#translator;
    try {
      this.#watchdog.touch();
      const quota = quotaOfEvents(events);
      if (quota) this.#outcome.quota = quota;
      const batch = translator.translate(events);
      if (translator.hasFirstToken) this.#firstTokenAt ??= performance.now();
      if (translator.isComplete) return this.#end(batch);
      if (translator.response) this.#linger();
      if (batch.length === 0) return;
      return this.#sink ? this.#sink.take(batch) : this.#begin(batch).catch((error) => this.#fail(error));
    } catch (error) {
      this.#fail(error);
    }
  }

  /** The first batch tells a reply from a refusal. It then waits for whoever takes the reply. */
  #begin(first: MessagesEvent[]): Promise<void> {
    const taker = Promise.withResolvers<Sink<MessagesEvent[]>>();
    this.#body = undefined;
    this.#beginning.resolve({
      headers: toQuotaHeaders(this.#outcome.quota),
      events: (sink) => {
        taker.resolve(sink);
        return this.#delivery.promise;
      },
      outcome: this.#ending.promise,
      turnState: this.#turnState,
      refusal: first[0].type === "error" ? first[0].error : undefined,
    });
    return taker.promise.then((sink) => (this.#sink = sink).take(first));
  }

  /** Once the reply is whole, a failure costs only its connection. */
  #fail(thrown: unknown): void {
    if (this.#hasEnded) return this.#watchdog.abort(thrown);
    let error = explainError(thrown, this.upstream, this.#redact);
    if (this.#body && this.#redact) error = explainRefusedMedia(error, this.#body);
    Object.assign(error.headers, toQuotaHeaders(this.#outcome.quota, error.status === STATUS_CODE.TooManyRequests));
    this.#watchdog.abort(error);
    this.#end(this.#translator.fail(error));
  }

  #end(lastBatch: MessagesEvent[]): void {
    const { response } = this.#translator;
    if (response) noteResponse(this.#outcome, response, this.#expected, this.#redact!);
    noteEnd(this.#outcome, lastBatch);
    this.#outcome.firstTokenAt = this.#firstTokenAt;
    this.#hasEnded = true;
    this.#watchdog.stop();
    this.#ending.resolve(this.#outcome);
    // Those who wait for the outcome get their turn first.
    this.#delivery.resolve(
      this.#ending.promise.then(() => this.#sink ? this.#sink.take(lastBatch) : this.#begin(lastBatch)),
    );
    // Mostly the upstream has ended by then, and no timer is needed.
    const linger = (): void => this.#linger();
    this.#delivery.promise.then(linger, linger);
  }

  #linger(): void {
    if (this.#hasUpstreamEnded) return;
    this.#lingering ??= setTimeout(() => this.#watchdog.abort(this.#translator.errorForEarlyEnd()), LINGER_MS);
  }
}
