import { assert, assertEquals, assertRejects } from "@std/assert";
import { TextLineStream } from "@std/streams/text-line-stream";
import { describe, it } from "@std/testing/bdd";
import { Batcher } from "../../src/transport/batching.ts";
import { BURST_LENGTH } from "../../src/transport/burst_queue.ts";
import { pause } from "../support/proxy.ts";

const bytes = (text: string) => new TextEncoder().encode(text);

/** A body that the test writes, piped in batches. */
function open(batcher = new Batcher(), type?: "bytes") {
  const stop = new AbortController();
  const state = { isCancelled: false };
  let source!: ReadableStreamDefaultController<Uint8Array>;
  const start = (controller: unknown) => void (source = controller as typeof source);
  const body = new ReadableStream({ type, start, cancel: () => void (state.isCancelled = true) } as UnderlyingSource);
  const batches = batcher.pipe(body, [new TextLineStream(), new TransformStream<string[], string[]>()], stop.signal);
  const reader = batches.getReader();
  return { source, stop, state, reader, next: async () => (await reader.read()).value };
}

describe("batching", () => {
  for (const type of ["bytes", undefined] as const) {
    it(`gives the lines of a burst together, from a ${type ? "byte" : "plain"} stream`, async () => {
      const { source, next } = open(new Batcher(), type);
      const whole = bytes("one\r\n語 two\r\rthree");
      for (const byte of whole) source.enqueue(Uint8Array.of(byte));
      source.close();
      const batches = [];
      for (let batch; (batch = await next());) batches.push(batch);
      assertEquals(batches.flat(), ["one", "語 two", "", "three"]);
      assert(batches.length < whole.length / 2, `${batches.length} batches`);
    });
  }

  it("waits out the gap for more chunks", async () => {
    class Slow extends Batcher {
      override get gapMs() {
        return 60_000;
      }
    }
    const { source, next } = open(new Slow());
    const batch = next();
    for (const line of ["one", "two"]) await pause(5).then(() => source.enqueue(bytes(`${line}\n`)));
    source.close();
    assertEquals(await batch, ["one", "two"]);
  });

  it("leaves timers a turn while a source in memory is read as fast as it can be", async () => {
    let hasFired = false;
    const timer = pause(5).then(() => hasFired = true);
    let left = 2000;
    const burst = bytes(`${"x".repeat(BURST_LENGTH)}\n`);
    const body = new ReadableStream({
      pull: (source) => hasFired || left-- === 0 ? source.close() : source.enqueue(burst),
    });
    const streams = [new TextLineStream(), new TransformStream()] as const;
    await new Batcher().pipe(body, [...streams], new AbortController().signal).pipeTo(new WritableStream());
    assert(hasFired);
    await timer;
  });

  it("passes on a chunk that follows a pause before any timer could fire", async () => {
    const { source, next } = open();
    for (const line of ["one", "two"]) {
      const batch = next();
      await pause(10);
      const timer = pause(0).then(() => "the timer");
      source.enqueue(bytes(`${line}\n`));
      assertEquals(await Promise.race([batch, timer]), [line]);
      await timer;
    }
    source.close();
  });

  it("reads no more than a few bursts ahead", async () => {
    let read = 0;
    const line = bytes(`${"x".repeat(999)}\n`);
    const body = new ReadableStream({ pull: (source) => void (source.enqueue(line), read += line.length) });
    const batches = new Batcher().pipe(
      body,
      [new TextLineStream(), new TransformStream()],
      new AbortController().signal,
    );
    await pause(50);
    assert(read < 3 * BURST_LENGTH, `${read} bytes`);
    await batches.cancel();
  });

  it("gives what came before a failure, and then the failure", async () => {
    const { source, next } = open();
    source.enqueue(bytes("whole\nhalf"));
    await pause(10);
    source.error(new RangeError("reset"));
    await pause(10);
    assertEquals(await next(), ["whole"]);
    await assertRejects(next, RangeError, "reset");
  });

  it("cancels the body when the signal aborts, though nobody reads", async () => {
    const { source, stop, state } = open();
    source.enqueue(bytes("unread\n"));
    await pause(10);
    stop.abort();
    assert(state.isCancelled);
  });

  it("widens the gap only while many streams are open and timers are late, and in that batcher alone", async () => {
    const [busy, quiet] = [new Batcher(), new Batcher()];
    const streams = [...Array.from({ length: 100 }, () => open(busy)), open(quiet)];
    for (let turn = 0; turn < 8; turn++) {
      for (const end = performance.now() + 25; performance.now() < end;);
      await pause(0);
    }
    assertEquals([busy.gapMs > 10, busy.gapMs <= 40, quiet.gapMs], [true, true, 1]);
    for (const { stop } of streams) stop.abort();
    assertEquals(busy.gapMs, 1);
  });
});
