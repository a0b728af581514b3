// A write to the client costs more than translating a delta. So pieces that come in a burst travel together, while one
// that follows a pause goes on at once.

import { setImmediate } from "node:timers";
import { onAbort } from "../util/abortable.ts";
import type { Sink } from "../util/flow.ts";

/** A burst ends at this length, so that it is all that a slow client makes the proxy hold. */
export const BURST_LENGTH = 64 * 1024;

/** Far less than a model takes for a delta. */
export const LEAST_GAP_MS = 1;
const STEADY = { gapMs: LEAST_GAP_MS };

/** What is chained to it runs once the source has added all that one read has brought. */
const SOON = Promise.resolve();

/** Gathers the pieces of one stream, and hands them over a burst at a time. */
export class BurstQueue<Piece> {
  /** What ended the stream, if it did not end by itself. */
  error: unknown;
  hasEnded = false;
  #pieces: Piece[] = [];
  #length = 0;
  /** Set while a burst is waited for. */
  #taker: Sink<Piece[]> | undefined;
  #flowing: PromiseWithResolvers<void> | undefined;
  #onRoom: (() => void) | undefined;
  #isLookDue = false;
  #lastBurstAt = performance.now();
  #gapTimer: ReturnType<typeof setTimeout> | undefined;
  #listening: Disposable | undefined;

  /** It ends with the signal's reason if that aborts first. `pace` gives the least time between two bursts. */
  constructor(signal: AbortSignal, private onEnd: () => void, private pace: { readonly gapMs: number } = STEADY) {
    if (signal.aborted) queueMicrotask(() => this.end(signal.reason));
    else this.#listening = onAbort(signal, () => this.end(signal.reason));
  }

  /** The source must then stop, and wait for {@linkcode whenThereIsRoom}. */
  get isFull(): boolean {
    return this.#length >= BURST_LENGTH;
  }

  get isDrained(): boolean {
    return this.hasEnded && this.#pieces.length === 0;
  }

  add(piece: Piece, length: number): void {
    this.#pieces.push(piece);
    this.#length += length;
    this.#lookSoon();
  }

  whenThereIsRoom(callback: () => void): void {
    this.#onRoom = callback;
  }

  end(error?: unknown): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.error = error;
    this.#listening?.[Symbol.dispose]();
    this.onEnd();
    this.#lookSoon();
  }

  /** Waits for a piece, and then for those that follow it within the gap. After the end, there may be none. */
  next(): Promise<Piece[]> {
    return new Promise((take) => this.#await({ take }));
  }

  /** The flow of all bursts. The pieces that came before a failure are given first. */
  flowTo(sink: Sink<Piece[]>): Promise<void> {
    this.#flowing = Promise.withResolvers();
    this.#goOn(sink);
    return this.#flowing.promise;
  }

  get #cannotGrow(): boolean {
    return this.hasEnded || this.isFull;
  }

  #await(taker: Sink<Piece[]>): void {
    this.#taker = taker;
    this.#lookSoon();
  }

  #lookSoon(): void {
    if (this.#isLookDue || !this.#taker) return;
    this.#isLookDue = this.#cannotGrow || (this.#pieces.length > 0 && this.#gapTimer === undefined);
    if (this.#isLookDue) SOON.then(() => this.#look());
  }

  #look(): void {
    this.#isLookDue = false;
    const now = performance.now();
    const early = this.#cannotGrow ? 0 : this.#lastBurstAt + this.pace.gapMs - now;
    if (early > 0) this.#gapTimer = setTimeout(() => this.#handOver(performance.now()), early);
    else this.#handOver(now);
  }

  #handOver(now: number): void {
    const taker = this.#taker!;
    const burst = this.#pieces;
    if (this.#gapTimer !== undefined) clearTimeout(this.#gapTimer);
    // A source in memory never waits, and would leave no turn for timers and other streams.
    if (this.isFull) setImmediate(() => this.#onRoom?.());
    this.#taker = this.#gapTimer = undefined;
    this.#pieces = [];
    this.#length = 0;
    this.#lastBurstAt = now;
    if (this.#flowing) this.#pass(burst, taker);
    else taker.take(burst);
  }

  #pass(burst: Piece[], sink: Sink<Piece[]>): void {
    try {
      const taking = burst.length > 0 && sink.take(burst);
      if (taking) taking.then(() => this.#goOn(sink), (error) => this.#breakOff(error));
      else this.#goOn(sink);
    } catch (error) {
      this.#breakOff(error);
    }
  }

  #goOn(sink: Sink<Piece[]>): void {
    if (!this.isDrained) this.#await(sink);
    else if (this.error) this.#breakOff(this.error);
    else this.#flowing!.resolve();
  }

  #breakOff(error: unknown): void {
    this.end(error);
    this.#flowing!.reject(error);
  }
}
