// A write to the client costs more than translating a delta. So pieces that come in a burst travel together, while one
// that follows a pause goes on at once.

import { setImmediate } from "node:timers";
import type { Sink } from "../util/flow.ts";

/** A burst ends at this length, so that it is all that a slow client makes the proxy hold. */
export const BURST_LENGTH = 64 * 1024;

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
  #taker: ((burst: Piece[]) => void) | undefined;
  #onRoom: (() => void) | undefined;
  #isLookDue = false;
  #lastBurstAt = performance.now();
  #gapTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(private pace: { readonly gapMs: number }, private onEnd: () => void) {}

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
    this.onEnd();
    this.#lookSoon();
  }

  /** Waits for a piece, and then for those that follow it within the gap. After the end, there may be none. */
  next(): Promise<Piece[]> {
    return new Promise((resolve) => this.#await(resolve));
  }

  /** The flow of all bursts. The pieces that came before a failure are given first. */
  flowTo(sink: Sink<Piece[]>): Promise<void> {
    return new Promise((resolve, reject) => {
      const goOn = (): void => !this.isDrained ? this.#await(pass) : this.error ? reject(this.error) : resolve();
      const fail = (error: unknown): void => {
        this.end(error);
        reject(error);
      };
      const pass = (burst: Piece[]): void => {
        try {
          const taking = burst.length > 0 && sink(burst);
          if (taking) taking.then(goOn, fail);
          else goOn();
        } catch (error) {
          fail(error);
        }
      };
      goOn();
    });
  }

  get #cannotGrow(): boolean {
    return this.hasEnded || this.isFull;
  }

  #await(taker: (burst: Piece[]) => void): void {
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
    taker(burst);
  }
}
