export interface Sink<Batch> {
  /** While a promise that this has returned is pending, the sink is given no other batch. */
  take(batch: Batch): void | Promise<void>;
}

/**
 * Gives its batches to a sink as they come, and resolves after the last. It rejects with what has broken it off, or
 * with what the sink has thrown. Unlike an iterator or a web stream, a chain of flows passes a batch on in one call,
 * with no promise in between.
 */
export type Flow<Batch> = (sink: Sink<Batch>) => Promise<void>;

export function flowOf<Batch>(batches: Iterable<Batch> | AsyncIterable<Batch>): Flow<Batch> {
  return async (sink) => {
    for await (const batch of batches) await sink.take(batch);
  };
}
