import { checkEventLength } from "../protocol/responses/event_stream.ts";
import type { Call } from "./call.ts";
import { countStream, writeGapMs } from "./pace.ts";

const BUFFER_BYTES = 16 * 1024;
const BURST_LENGTH = 64 * 1024;

interface ByteSource {
  /** May reuse the memory of the last chunk. */
  read(last?: Uint8Array): Promise<ReadableStreamReadResult<Uint8Array>>;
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
  return {
    read: (last) => reader.read(last ? new Uint8Array(last.buffer as ArrayBuffer) : new Uint8Array(BUFFER_BYTES)),
    cancel: () => reader.cancel(),
  };
}

function ignore(): void {}

/**
 * Writes a body to `destination` as text, no faster than that takes it. A chunk that follows a pause goes at once,
 * and those of a burst go together. `destination` is closed even if reading fails, because what came before the
 * failure may be a whole reply.
 *
 * @returns The error that ended the reading, if any.
 */
export async function pumpText(
  body: ReadableStream<Uint8Array>,
  destination: WritableStream<string>,
  call: Call,
): Promise<unknown> {
  using _counted = countStream();
  const source = toByteSource(body);
  const writer = destination.getWriter();
  const decoder = new TextDecoder();
  const streaming = { stream: true };
  let last: Uint8Array | undefined;
  let text = "";
  let lineLength = 0;
  let lastWrite = performance.now();
  let timer: ReturnType<typeof setTimeout> | undefined;

  const write = (): Promise<void> => {
    clearTimeout(timer);
    timer = undefined;
    lastWrite = performance.now();
    call.idle.touch();
    const written = writer.write(text);
    text = "";
    return written;
  };

  call.onAbort = () => source.cancel().catch(ignore);
  try {
    while (!call.signal.aborted) {
      const { done, value } = await source.read(last);
      if (done) break;
      last = value;
      const chunk = decoder.decode(value, streaming);
      // `TextLineStream` would gather an endless line without bound.
      lineLength = chunk.includes("\n") || chunk.includes("\r") ? 0 : lineLength + chunk.length;
      checkEventLength(lineLength);
      text += chunk;
      if (timer !== undefined && text.length < BURST_LENGTH) continue;
      const early = lastWrite + writeGapMs() - performance.now();
      if (early <= 0 || text.length >= BURST_LENGTH) await write();
      else {
        timer = setTimeout(() => write().catch(ignore), early);
        if (writer.desiredSize! <= 0) await writer.ready;
      }
    }
  } catch (error) {
    source.cancel().catch(ignore);
    return error;
  } finally {
    call.onAbort = undefined;
    write().catch(ignore);
    writer.close().catch(ignore);
  }
}
