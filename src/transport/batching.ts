// A trip through the web streams and a write to the client each cost more than translating a delta. So chunks that
// come in a burst travel together, while one that follows a pause goes on at once.

import { nextTick } from "node:process";
import { setImmediate } from "node:timers";
import { checkEventLength } from "../protocol/responses/event_stream.ts";
import { onAbort } from "../util/abortable.ts";

const BUFFER_BYTES = 16 * 1024;
/** A burst ends at this length, so that it is all that a slow client makes the proxy hold. */
export const BURST_LENGTH = 64 * 1024;

const LEAST_GAP_MS = 1;
const MOST_GAP_MS = 40;
const BURSTS_BETWEEN_SAMPLES = 16;

/**
 * The least time between two bursts of a stream. It is 1 ms, far less than a model takes for a delta, unless timers
 * keep firing late. That means more streams than the event loop can serve, and longer gaps let it catch up.
 */
export function gapForLateness(latenessMs: readonly number[]): number {
  return Math.min(Math.max(LEAST_GAP_MS, (Math.min(...latenessMs) - 1) * 6), MOST_GAP_MS);
}

function ignore(): void {}

interface ByteSource {
  read(): Promise<ReadableStreamReadResult<Uint8Array>>;
  cancel(): Promise<void>;
}

/** Reads into one buffer again and again. A default reader would allocate 64 KiB for every chunk, however small. */
function toByteSource(body: ReadableStream<Uint8Array>): ByteSource {
  let reader: ReadableStreamBYOBReader;
  try {
    reader = body.getReader({ mode: "byob" });
  } catch {
    return body.getReader(); // A custom `fetch` can return a stream that is not a byte stream.
  }
  let buffer = new ArrayBuffer(BUFFER_BYTES);
  return {
    async read(): Promise<ReadableStreamReadResult<Uint8Array>> {
      const result = await reader.read(new Uint8Array(buffer));
      if (result.value) buffer = result.value.buffer;
      return result;
    },
    cancel: () => reader.cancel(),
  };
}

/** Reads a body as text, a burst at a time. */
class BurstReader {
  hasEnded = false;
  /** What ended the body, if it did not end by itself. */
  error: unknown;
  #source: ByteSource;
  #decoder = new TextDecoder();
  #text = "";
  #lineLength = 0;
  #reading: Promise<void> | undefined;
  #lastBurstAt = performance.now();
  #bursts = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;
  /** How late the last two timers fired. One alone may have met a large request. */
  #lateness = [0, 0];

  constructor(body: ReadableStream<Uint8Array>) {
    this.#source = toByteSource(body);
  }

  /** Waits for a chunk, and then for those that follow it within the gap. */
  async next(): Promise<string> {
    if (!this.#text && !this.hasEnded) await (this.#reading ??= this.#readChunk());
    const early = this.#lastBurstAt + gapForLateness(this.#lateness) - performance.now();
    if (early > 0) await this.#gather(early);
    else if (++this.#bursts % BURSTS_BETWEEN_SAMPLES === 0 || this.#lateness[1] > 2) this.#sampleLateness();
    if (this.hasEnded) clearTimeout(this.#timer);
    this.#lastBurstAt = performance.now();
    const text = this.#text;
    this.#text = "";
    return text;
  }

  stop(error?: unknown): void {
    this.hasEnded = true;
    this.error ??= error;
    clearTimeout(this.#timer);
    this.#source.cancel().catch(ignore);
  }

  async #gather(ms: number): Promise<void> {
    let isDue = false;
    const due = new Promise<void>((resolve) => this.#setTimer(ms, () => resolve(void (isDue = true))));
    while (!isDue && !this.hasEnded && this.#text.length < BURST_LENGTH) {
      await Promise.race([this.#reading ??= this.#readChunk(), due]);
    }
  }

  #sampleLateness(): void {
    if (this.#timer === undefined) this.#setTimer(LEAST_GAP_MS, ignore);
  }

  #setTimer(ms: number, callback: () => void): void {
    const dueAt = performance.now() + ms;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      this.#lateness = [this.#lateness[1], performance.now() - dueAt];
      callback();
    }, ms);
  }

  async #readChunk(): Promise<void> {
    try {
      const { done, value } = await this.#source.read();
      if (done) this.hasEnded = true;
      else this.#add(this.#decoder.decode(value, { stream: true }));
    } catch (error) {
      this.stop(error);
    }
    this.#reading = undefined;
  }

  #add(chunk: string): void {
    // `TextLineStream` would gather an endless line without bound.
    this.#lineLength = chunk.includes("\n") || chunk.includes("\r") ? 0 : this.#lineLength + chunk.length;
    checkEventLength(this.#lineLength);
    this.#text += chunk;
  }
}

async function collect(lines: ReadableStream<string>, into: string[]): Promise<void> {
  const reader = lines.getReader();
  for (let line = await reader.read(); !line.done; line = await reader.read()) into.push(line.value);
}

/**
 * Passes a body through a line splitter, and gives the lines of each burst as one batch. It reads no faster than the
 * batches are taken. If reading fails or the signal aborts, the lines that came before are given first.
 */
export function inBatches(
  body: ReadableStream<Uint8Array>,
  splitter: TransformStream<string, string>,
  signal: AbortSignal,
): ReadableStream<string[]> {
  const bursts = new BurstReader(body);
  const listening = onAbort(signal, () => bursts.stop(signal.reason));
  const writer = splitter.writable.getWriter();
  const lines: string[] = [];
  const collected = collect(splitter.readable, lines);
  let isSplitterClosed = false;

  async function pull(controller: ReadableStreamDefaultController<string[]>): Promise<void> {
    if (isSplitterClosed) throw bursts.error;
    const text = await bursts.next();
    writer.write(text);
    if (bursts.hasEnded) {
      listening[Symbol.dispose]();
      isSplitterClosed = true;
      writer.close();
      await collected;
    } else {
      // By the next tick the splitter has given all its lines. After a full burst, timers and other streams get a turn.
      await new Promise<void>((resolve) => text.length < BURST_LENGTH ? nextTick(resolve) : setImmediate(resolve));
    }
    controller.enqueue(lines.splice(0));
    if (isSplitterClosed && !bursts.error) controller.close();
  }

  return new ReadableStream({ pull, cancel: () => bursts.stop() }, { highWaterMark: 0 });
}
