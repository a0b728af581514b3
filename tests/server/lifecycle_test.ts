import { APIError } from "@anthropic-ai/sdk";
import { assert, assertEquals, assertRejects } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { assertGrammar, MODES, parseEvents, readUntil, startProxy, THINK, until } from "../support/proxy.ts";
import { reasoning, sse, text, upstreamEvents } from "../support/script.ts";
import { say, user } from "../support/translate.ts";
import { failure, hello, liveReply } from "../support/upstream.ts";

const events = upstreamEvents({ items: [reasoning("", "sealed"), text("Hi")] });
const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

describe("a request in flight", () => {
  it("has its headers held until the first output, so that a late error keeps its status", async () => {
    const live = liveReply();
    await using proxy = startProxy(() => live.response);
    live.send(events.slice(0, 2));
    const reply = proxy.ask(true);
    await pause(100);
    live.send([{ type: "error", code: "rate_limit_exceeded" }]);
    assertEquals((await assertRejects(() => reply, APIError)).status, 429);
    await live.cancelled;
  });

  it("is kept alive by pings, and by empty deltas inside a thinking block", async () => {
    const live = liveReply();
    await using proxy = startProxy(() => live.response, { keepAliveMs: 20 });
    const reader = (await proxy.post({ ...THINK, stream: true })).body!.getReader();
    let received = await readUntil(reader, "event: ping");
    live.send(events.slice(0, 3));
    received += await readUntil(reader, '{"type":"thinking_delta","thinking":""}');
    live.send(events.slice(3, 4));
    received += await readUntil(reader, "content_block_stop") + await readUntil(reader, "event: ping");
    live.send(events.slice(4));
    live.close();
    assertGrammar(parseEvents(received + await readUntil(reader, "message_stop")));
  });

  it("times out when the upstream stops, before or after its headers", async () => {
    const live = liveReply();
    live.send(events.slice(0, 3));
    for (const respond of [() => live.response, () => pause(300).then(() => events)]) {
      await using proxy = startProxy(respond, { upstream: { idleTimeoutMs: 100 } });
      await assertRejects(() => proxy.ask(true), APIError, "timeout_error");
      assertEquals(proxy.records.map(({ error }) => error), ["upstream_timeout"]);
    }
    await live.cancelled;
  });

  for (
    const [when, stream, sent] of [["before output", true, 2], ["in mid-stream", true, 3], [
      "a fold",
      false,
      3,
    ]] as const
  ) {
    it(`is cancelled upstream and reported once when the client leaves ${when}`, async () => {
      const live = liveReply();
      live.send(events.slice(0, sent));
      await using proxy = startProxy(() => live.response);
      const leave = new AbortController();
      const reply = proxy.post({ stream }, { signal: leave.signal }).then((response) => response.text());
      await until(() => proxy.requests.length);
      await pause(30);
      leave.abort();
      await assertRejects(() => reply, DOMException);
      await live.cancelled;
      assertEquals(proxy.records.map(({ outcome, usage }) => [outcome, usage.output_tokens]), [["cancelled", null]]);
    });
  }

  it("reads the upstream no faster than the client reads it", async () => {
    const chunk = new TextEncoder().encode(sse([{ type: "response.output_text.delta", delta: "x".repeat(2 ** 14) }]));
    let sent = 0;
    const endless = new ReadableStream({
      pull: (controller) => void (controller.enqueue(chunk), sent += chunk.length),
    });
    await using proxy = startProxy(() => new Response(endless));
    const response = await proxy.post({ stream: true });
    for (let before = -1; before !== sent && sent < 2 ** 27; await pause(200)) before = sent;
    assert(sent < 2 ** 26, `${sent} bytes were read for a client that read none`);
    const stalledAt = sent;
    const reader = response.body!.getReader();
    while (sent === stalledAt) await reader.read();
    await reader.cancel();
    await until(() => proxy.records.length);
  });

  it("ends cleanly whenever its client hangs up, even in the middle of a write", async () => {
    const delta = [{ type: "response.output_text.delta", delta: "x".repeat(4000) }];
    const replies: Promise<void>[] = [];
    await using proxy = startProxy(() => {
      const live = liveReply();
      const timer = setInterval(() => live.send(delta), 1);
      replies.push(live.cancelled.then(() => clearInterval(timer)));
      return live.response;
    });
    await Promise.all(Array.from({ length: 10 }, async (_, client) => {
      for (let n = 0; n < 20; n++) {
        const response = await proxy.post({ stream: true });
        await pause((client + n) % 8);
        await response.body!.cancel();
      }
    }));
    await Promise.all(replies);
    assertEquals(proxy.records.map(({ outcome }) => outcome), Array(200).fill("cancelled"));
  });

  it("is not harmed by an onUsage that throws, rejects or hangs", async () => {
    const callbacks = [() => JSON.parse("{"), () => Promise.reject(new Error("no")), () => new Promise(() => {})];
    for (const onUsage of callbacks) {
      await using proxy = startProxy(hello, { onUsage });
      for (const stream of MODES) assertEquals((await proxy.ask(stream)).content, [say("Hello")]);
    }
  });

  it("gets only its own content and usage among 500, a tenth of which fail", async () => {
    const allHere = Promise.withResolvers<void>();
    let arrived = 0;
    await using proxy = startProxy((body, request) => {
      const n = Number(body.input[0].content[0].text);
      if (++arrived === 500) allHere.resolve();
      if (n % 20 === 0) return failure(503, { message: `fault ${n}.` })(body, request);
      const usage = { input_tokens: n, output_tokens: 1000, output_tokens_details: { reasoning_tokens: n } };
      const script = upstreamEvents({ items: [text(`reply ${n} `.repeat(5))], usage });
      if (n % 20 === 10) script.splice(-3, 3, { type: "error", message: `fault ${n}.` });
      const live = liveReply();
      allHere.promise.then(async () => {
        for (const event of script) await pause(n % 7).then(() => live.send([event]));
        live.close();
      }).catch(() => {});
      return live.response;
    });
    await Promise.all(Array.from({ length: 500 }, async (_, n) => {
      const ask = () => proxy.ask(true, { messages: [user(say(String(n)))] });
      if (n % 10 === 0) return await assertRejects(ask, APIError, `fault ${n}.`);
      const { content, usage } = await ask();
      assertEquals([content[0].text, usage.output_tokens_details.thinking_tokens], [`reply ${n} `.repeat(5), n]);
    }));
    assertEquals([proxy.records.length, new Set(proxy.records.map(({ id }) => id)).size], [500, 500]);
  });
});
