import { checkEventLength } from "../protocol/responses/event_stream.ts";
import { BurstQueue, LEAST_GAP_MS } from "./burst_queue.ts";

const BUFFER_BYTES = 16 * 1024;

const MOST_GAP_MS = 40;
/** With fewer streams, a late timer means a large request, not too many deltas. */
const MANY_STREAMS = 100;
const SAMPLE_MS = 10;

const LINE_FEED = 10;
const STREAMING = { stream: true };

function ignore(): void {}

/** Turns the chunks of a body into text. */
export function decodingText(): (bytes?: Uint8Array) => string {
  const decoder = new TextDecoder();
  // No character is cut in two at a line end, and the decoder is far faster when it need not expect that.
  return (bytes) => decoder.decode(bytes, !bytes || bytes[bytes.length - 1] === LINE_FEED ? undefined : STREAMING);
}

/** The same, with every line ended by `\n`, the last one too. */
function decodingLines(): (bytes?: Uint8Array) => string {
  const decode = decodingText();
  let [lineLength, isAfterCR] = [0, false];
  return (bytes) => {
    if (!bytes) return lineLength > 0 ? "\n" : "";
    let chunk = decode(bytes);
    if (chunk && (isAfterCR || chunk.includes("\r"))) {
      const rest = isAfterCR && chunk.startsWith("\n") ? chunk.slice(1) : chunk;
      isAfterCR = chunk.endsWith("\r");
      chunk = rest.replace(/\r\n?/g, "\n");
    }
    // `TextLineStream` would gather an endless line without bound.
    const lineEnd = chunk.lastIndexOf("\n");
    lineLength = lineEnd === -1 ? lineLength + chunk.length : chunk.length - lineEnd - 1;
    checkEventLength(lineLength);
    return chunk;
  };
}

/** A default reader allocates 64 KiB for every chunk, however small. But a custom `fetch` may give no byte stream. */
function readerOf(
  body: ReadableStream<Uint8Array>,
): ReadableStreamBYOBReader | ReadableStreamDefaultReader<Uint8Array> {
  try {
    return body.getReader({ mode: "byob" });
  } catch {
    return body.getReader();
  }
}

/** Reads a body into a queue, ahead by one burst at most. */
async function fill<Piece extends { length: number }>(
  queue: BurstQueue<Piece>,
  reader: ReturnType<typeof readerOf>,
  toPiece: (bytes?: Uint8Array) => Piece,
): Promise<void> {
  let buffer = reader instanceof ReadableStreamBYOBReader ? new ArrayBuffer(BUFFER_BYTES) : undefined;
  while (!queue.hasEnded) {
    const { done, value } = await reader.read(buffer! && new Uint8Array(buffer));
    if (queue.hasEnded) return;
    const piece = toPiece(done ? undefined : value);
    if (piece.length > 0) queue.add(piece, piece.length);
    if (done) return queue.end();
    buffer &&= value.buffer as ArrayBuffer;
    if (queue.isFull) await new Promise<void>((resolve) => queue.whenThereIsRoom(resolve));
  }
}

/** A burst's line ends tell how many lines the splitter will give for it, so the batch need not wait to find out. */
async function pump(
  bursts: BurstQueue<string>,
  splitter: TransformStream<string, string>,
  destination: WritableStream<string[]>,
): Promise<void> {
  const [textWriter, lineReader] = [splitter.writable.getWriter(), splitter.readable.getReader()];
  const batchWriter = destination.getWriter();
  do {
    const text = (await bursts.next()).join("");
    textWriter.write(text);
    const lines: string[] = [];
    for (let at = text.indexOf("\n"); at !== -1; at = text.indexOf("\n", at + 1)) {
      lines.push((await lineReader.read()).value!);
    }
    await batchWriter.write(lines);
  } while (!bursts.isDrained);
  await (bursts.error ? batchWriter.abort(bursts.error) : batchWriter.close());
}

/** Batches the HTTP bodies of one upstream, at a pace that suits how many of them are open. */
export class Batcher {
  #streams = 0;
  #latenessMs = 0;
  #sampler: ReturnType<typeof setTimeout> | undefined;

  /**
   * The least time between two bursts of one stream. It grows when so many streams are open that the event loop falls
   * behind. A socket needs no such help, since one read of it brings all that has come meanwhile.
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
    const bursts = this.read(body, decodingLines(), signal);
    pump(bursts, splitter, parser.writable).catch((error) => bursts.end(error));
    return parser.readable;
  }

  /** Reads a body in bursts. `toPiece` must keep none of the bytes that it gets, and gets none at the body's end. */
  read<Piece extends { length: number }>(
    body: ReadableStream<Uint8Array>,
    toPiece: (bytes?: Uint8Array) => Piece,
    signal: AbortSignal,
  ): BurstQueue<Piece> {
    const reader = readerOf(body);
    const queue = new BurstQueue<Piece>(signal, () => {
      this.#countStream(-1);
      if (queue.error) reader.cancel().catch(ignore);
    }, this);
    this.#countStream(1);
    fill(queue, reader, toPiece).catch((error) => queue.end(error));
    return queue;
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
