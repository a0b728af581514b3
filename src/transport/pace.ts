const LEAST_MS = 1;
const MOST_MS = 40;
/** With fewer streams, a late timer means a large request, not too many deltas. */
const MANY_STREAMS = 100;
const SAMPLE_MS = 10;

let streams = 0;
let lag = 0;
let sampler: ReturnType<typeof setTimeout> | undefined;

function sampleLag(): void {
  const due = performance.now() + SAMPLE_MS;
  sampler = setTimeout(() => {
    lag += (performance.now() - due - lag) / 8;
    sampleLag();
  }, SAMPLE_MS);
}

/** Counts a stream as open until the result is disposed of. */
export function countStream(): Disposable {
  if (++streams === MANY_STREAMS) sampleLag();
  return {
    [Symbol.dispose](): void {
      if (streams-- !== MANY_STREAMS) return;
      clearTimeout(sampler);
      lag = 0;
    },
  };
}

/**
 * The least time between two writes of one stream. Chunks that come faster are passed on together, so a burst costs
 * one trip through the streams and one write to the client. It is 1 ms, far less than a model takes for a delta,
 * unless so many streams are open that the event loop falls behind: then longer gaps let it catch up.
 */
export function writeGapMs(): number {
  return Math.min(Math.max(LEAST_MS, (lag - 1) * 6), MOST_MS);
}
