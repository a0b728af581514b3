// A trip through the web streams and a write to the client each cost more than translating a delta. So chunks that
// come in a burst travel together, while one that follows a pause goes on at once.

import { setImmediate } from "node:timers";
import { checkEventLength } from "../protocol/responses/event_stream.ts";
import { onAbort } from "../util/abortable.ts";

const BUFFER_BYTES = 16 * 1024;
/** A burst ends at this length, so that it is all that a slow client makes the proxy hold. */
export const BURST_LENGTH = 64 * 1024;

const LEAST_GAP_MS = 1;
const MOST_GAP_MS = 40;
/** With fewer streams, a late timer means a large request, not too many deltas. */
const MANY_STREAMS = 100;
const SAMPLE_MS = 10;

const LINE_FEED = 10;
const STREAMING = { stream: true };

function ignore(): void {}

/** Reads a body as text, a burst at a time, with every line ended by `\n`. It reads ahead by one burst at most. */
class BurstReader {
  /** What ended the body, if it did not end by itself. */
  error: unknown;
  #reader: ReadableStreamBYOBReader | ReadableStreamDefaultReader<Uint8Array>;
  /** Read into again and again. A default reader would allocate 64 KiB for every chunk, however small. */
  #buffer: ArrayBuffer | undefined;
  #decoder = new TextDecoder();
  #text = "";
  /** The length of the line that has begun and not ended. */
  #lineLength = 0;
  #isAfterCR = false;
  #isReading = false;
  #hasEnded = false;
  /** Set while a burst is waited for. */
  #deliver: ((text: string) => void) | undefined;
  #lastBurstAt = performance.now();
  #gapTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(body: ReadableStream<Uint8Array>, private pace: { readonly gapMs: number }, private onEnd: () => void) {
    try {
      this.#reader = body.getReader({ mode: "byob" });
      this.#buffer = new ArrayBuffer(BUFFER_BYTES);
    } catch {
      this.#reader = body.getReader(); // A custom `fetch` can return a stream that is not a byte stream.
    }
  }

  /** Waits for a chunk, and then for those that follow it within the gap. */
  next(): Promise<string> {
    return new Promise((resolve) => {
      this.#deliver = resolve;
      this.#deliverIfDue();
      if (!this.#isReading) this.#readOn();
    });
  }

  stop(error: unknown): void {
    this.#reader.cancel().catch(ignore);
    this.#end(error);
  }

  #end(error?: unknown): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.error = error;
    if (this.#lineLength > 0 && !error) this.#text += "\n";
    this.onEnd();
    this.#deliverNow();
  }

  async #readOn(): Promise<void> {
    this.#isReading = true;
    try {
      while (!this.#hasEnded && this.#text.length < BURST_LENGTH) {
        const { done, value } = await this.#reader.read(this.#buffer! && new Uint8Array(this.#buffer));
        if (done) this.#end();
        else this.#add(value);
      }
    } catch (error) {
      this.stop(error);
    }
    this.#isReading = false;
  }

  #add(bytes: Uint8Array): void {
    this.#buffer &&= bytes.buffer as ArrayBuffer;
    // No character is cut in two at a line end, and the decoder is far faster when it need not expect that.
    let chunk = this.#decoder.decode(bytes, bytes[bytes.length - 1] === LINE_FEED ? undefined : STREAMING);
    if (chunk && (this.#isAfterCR || chunk.includes("\r"))) {
      const rest = this.#isAfterCR && chunk.startsWith("\n") ? chunk.slice(1) : chunk;
      this.#isAfterCR = chunk.endsWith("\r");
      chunk = rest.replace(/\r\n?/g, "\n");
    }
    // `TextLineStream` would gather an endless line without bound.
    const lineEnd = chunk.lastIndexOf("\n");
    this.#lineLength = lineEnd === -1 ? this.#lineLength + chunk.length : chunk.length - lineEnd - 1;
    checkEventLength(this.#lineLength);
    this.#text += chunk;
    this.#deliverIfDue();
  }

  #deliverIfDue(): void {
    if (this.#hasEnded || this.#text.length >= BURST_LENGTH) return this.#deliverNow();
    if (!this.#deliver || !this.#text || this.#gapTimer !== undefined) return;
    const now = performance.now();
    const early = this.#lastBurstAt + this.pace.gapMs - now;
    if (early > 0) this.#gapTimer = setTimeout(() => this.#deliverNow(), early);
    else this.#deliverNow(now);
  }

  #deliverNow(now = performance.now()): void {
    if (!this.#deliver) return;
    clearTimeout(this.#gapTimer);
    this.#deliver(this.#text);
    this.#deliver = this.#gapTimer = undefined;
    this.#text = "";
    this.#lastBurstAt = now;
  }

  get isDrained(): boolean {
    return this.#hasEnded && this.#text === "";
  }
}

/** A burst's line ends tell how many lines the splitter will give for it, so the batch need not wait to find out. */
async function pump(
  bursts: BurstReader,
  splitter: TransformStream<string, string>,
  destination: WritableStream<string[]>,
): Promise<void> {
  const [textWriter, lineReader] = [splitter.writable.getWriter(), splitter.readable.getReader()];
  const batchWriter = destination.getWriter();
  do {
    const text = await bursts.next();
    textWriter.write(text);
    const lines: string[] = [];
    for (let at = text.indexOf("\n"); at !== -1; at = text.indexOf("\n", at + 1)) {
      lines.push((await lineReader.read()).value!);
    }
    // A source in memory never waits, and would leave no turn for timers and other streams.
    if (text.length >= BURST_LENGTH) await new Promise((resolve) => setImmediate(resolve));
    await batchWriter.write(lines);
  } while (!bursts.isDrained);
  await (bursts.error ? batchWriter.abort(bursts.error) : batchWriter.close());
}

/** Pipes the bodies of one transport in batches, at a pace that suits how many of them are open. */
export class Batcher {
  #streams = 0;
  #latenessMs = 0;
  #sampler: ReturnType<typeof setTimeout> | undefined;

  /**
   * The least time between two bursts of one stream. It is 1 ms, far less than a model takes for a delta, unless so
   * many streams are open that the event loop falls behind: then longer gaps let it catch up.
   */
  get gapMs(): number {
    return Math.min(Math.max(LEAST_GAP_MS, (this.#latenessMs - 1) * 6), MOST_GAP_MS);
  }

  /**
   * Pipes a body through a line splitter and then a parser, which gets the lines of each burst as one batch. Unlike
   * `pipeThrough`, that is one write for a burst and not one for each line. It reads no faster than the result is
   * read. If reading fails or the signal aborts, the lines that came before are passed on first.
   */
  pipe<T>(
    body: ReadableStream<Uint8Array>,
    [splitter, parser]: [TransformStream<string, string>, TransformStream<string[], T>],
    signal: AbortSignal,
  ): ReadableStream<T> {
    const bursts = new BurstReader(body, this, () => this.#countStream(-1));
    this.#countStream(1);
    const listening = onAbort(signal, () => bursts.stop(signal.reason));
    pump(bursts, splitter, parser.writable).catch((error) => bursts.stop(error)).then(listening[Symbol.dispose]);
    return parser.readable;
  }

  #countStream(change: 1 | -1): void {
    this.#streams += change;
    if (this.#streams >= MANY_STREAMS) return void (this.#sampler ??= this.#sampleLateness());
    clearTimeout(this.#sampler);
    this.#sampler = undefined;
    this.#latenessMs = 0;
  }

  #sampleLateness(): ReturnType<typeof setTimeout> {
    const dueAt = performance.now() + SAMPLE_MS;
    return setTimeout(() => {
      this.#latenessMs += (performance.now() - dueAt - this.#latenessMs) / 8;
      this.#sampler = this.#sampleLateness();
    }, SAMPLE_MS);
  }
}
