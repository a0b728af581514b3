import { nextTick } from "node:process";

/**
 * Pipes lines on in batches, one for all the lines that are at hand. A write to a web stream costs more than
 * translating a delta, and `pipeThrough` would make three for each.
 */
export async function pipeInBatches(
  lines: ReadableStream<string>,
  destination: WritableStream<string[]>,
): Promise<void> {
  const reader = lines.getReader();
  const writer = destination.getWriter();
  // The reader of `destination` gets the error itself.
  const stop = (error: unknown): Promise<void> => reader.cancel(error).catch(() => {});
  let batch: string[] = [];
  const flush = (): void => {
    if (batch.length > 0) writer.write(batch).catch(stop);
    batch = [];
  };

  try {
    while (true) {
      const { done, value } = await reader.read();
      if (done) break;
      if (batch.length === 0) {
        if (writer.desiredSize! <= 0) await writer.ready;
        nextTick(flush);
      }
      batch.push(value);
    }
    flush();
    await writer.close();
  } catch (error) {
    await stop(error);
  }
}
