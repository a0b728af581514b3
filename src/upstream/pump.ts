import { checkEventLength } from "../wire/sse.ts";
import type { Call } from "./call.ts";

const BUFFER_BYTES = 16 * 1024;

/**
 * A chunk that follows a pause is passed on at once. Chunks that come faster than this are passed on together, at
 * most this much later: a burst then costs one trip through the streams and one write to the client, not one for
 * each event.
 */
const BURST_MS = 1;
const BURST_LENGTH = 64 * 1024;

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
    async read(): ReturnType<ByteSource["read"]> {
      const result = await reader.read(new Uint8Array(buffer));
      if (!result.done) buffer = result.value.buffer;
      return result;
    },
    cancel: () => reader.cancel(),
  };
}

function ignore(): void {}

/**
 * Writes a body to `destination` as text, no faster than that takes it. `destination` is closed even if reading
 * fails, because what came before the failure may be a whole reply.
 *
 * @returns The error that ended the reading, if any.
 */
export async function pumpText(
  body: ReadableStream<Uint8Array>,
  destination: WritableStream<string>,
  call: Call,
): Promise<unknown> {
  const source = toByteSource(body);
  const writer = destination.getWriter();
  const decoder = new TextDecoder();
  const streaming = { stream: true };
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

  call.signal.onabort = () => source.cancel().catch(ignore);
  try {
    while (!call.signal.aborted) {
      const { done, value } = await source.read();
      if (done) break;
      const chunk = decoder.decode(value, streaming);
      // `TextLineStream` would gather an endless line without bound.
      lineLength = chunk.includes("\n") || chunk.includes("\r") ? 0 : lineLength + chunk.length;
      checkEventLength(lineLength);
      text += chunk;
      if (text.length > BURST_LENGTH || (!timer && performance.now() - lastWrite > BURST_MS)) await write();
      else if (timer === undefined) {
        timer = setTimeout(() => write().catch(ignore), BURST_MS);
        if (writer.desiredSize! <= 0) await writer.ready;
      }
    }
  } catch (error) {
    source.cancel().catch(ignore);
    return error;
  } finally {
    write().catch(ignore);
    writer.close().catch(ignore);
  }
}
