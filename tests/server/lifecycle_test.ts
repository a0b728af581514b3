import { APIError } from "@anthropic-ai/sdk";
import { assert, assertEquals, assertRejects } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import {
  ask,
  assertGrammar,
  inMemory,
  MODES,
  parseEvents,
  pause,
  readUntil,
  startProxy,
  THINK,
  until,
} from "../support/proxy.ts";
import { reasoning, sse, text, upstreamEvents } from "../support/script.ts";
import { say, user } from "../support/translate.ts";
import { failure, hello, liveReply, serveLocally } from "../support/upstream.ts";

const events = upstreamEvents({ items: [reasoning("", "sealed"), text("Hi")] });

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
    received += await readUntil(reader, '{"type":"thinking_delta","thinking":"",');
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

  it("is not timed out while the upstream shows signs of life, be they only comments", async () => {
    const live = liveReply();
    await using proxy = startProxy(() => live.response, { upstream: { idleTimeoutMs: 400 } });
    const reply = proxy.ask(true);
    for (let n = 0; n < 20; n++) await pause(40).then(() => live.write(": still here\n"));
    live.send(events);
    live.close();
    assertEquals((await reply).content, [say("Hi")]);
  });

  it("gets no ping while deltas keep coming", async () => {
    const live = liveReply();
    await using proxy = startProxy(() => live.response, { keepAliveMs: 400 });
    const reply = proxy.post({ stream: true }).then((response) => response.text());
    for (const event of upstreamEvents({ items: [text("word".repeat(20))] })) {
      await pause(event.delta ? 40 : 0).then(() => live.send([event]));
    }
    live.close();
    assertEquals(parseEvents(await reply).filter(({ type }) => type === "ping"), []);
  });

  it("records when its first token came, not its last", async () => {
    const script = upstreamEvents({ items: [text(["first", "last"])] });
    for (const stream of MODES) {
      const live = liveReply();
      await using proxy = startProxy(() => live.response);
      const reply = proxy.ask(stream);
      await until(() => proxy.requests.length);
      for (const part of [script.slice(0, 4), script.slice(4, 5), script.slice(5)]) {
        live.send(part);
        await pause(200);
      }
      live.close();
      await reply;
      const [{ firstTokenMs, durationMs }] = proxy.records;
      assert(firstTokenMs! > 150 && durationMs - firstTokenMs! > 100, `${firstTokenMs} of ${durationMs} ms`);
    }
  });

  it("is reported before its client gets the usage", async () => {
    for (const stream of MODES) {
      const order: string[] = [];
      const handler = inMemory(() => new Response(sse(events)), { onUsage: () => order.push("report") });
      order.push(await handler(ask({ stream })).then(() => "response"));
      assertEquals(order, ["report", "response"]);
    }
  });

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

  it("holds back a source in memory too, and lets timers run", async () => {
    const chunk = new TextEncoder().encode(sse([{ type: "response.output_text.delta", delta: "x".repeat(100) }]));
    let sent = 0;
    const endless = new ReadableStream({ pull: (body) => void (body.enqueue(chunk), sent += chunk.length) });
    const response = await inMemory(() => new Response(endless))(ask({ stream: true }));
    for (let before = -1; before !== sent && sent < 2 ** 24; await pause(50)) before = sent;
    assert(sent < 2 ** 20, `${sent} bytes were read for a client that read none`);
    await response.body!.cancel();
  });

  it("ends a non-streaming reply that has no end", async () => {
    const chunk = new TextEncoder().encode(sse([{ type: "response.output_text.delta", delta: "x".repeat(2 ** 18) }]));
    const endless = new ReadableStream({ pull: (body) => body.enqueue(chunk) });
    const response = await inMemory(() => new Response(endless))(ask());
    assertEquals([response.status, (await response.json()).error.message.includes("limit of 64 MiB")], [502, true]);
  });

  it("leaves the upstream's connection open for the next one", async () => {
    const ports = new Set<number>();
    await using upstream = serveLocally(async (request, { remoteAddr }) => {
      ports.add((remoteAddr as Deno.NetAddr).port);
      await request.text();
      const live = liveReply();
      live.send(events);
      pause(30).then(live.close);
      return live.response;
    });
    await using proxy = startProxy(hello, { upstream: { baseUrl: upstream.url } });
    for (const stream of MODES) await proxy.ask(stream).then(() => pause(200));
    assertEquals(ports.size, 1);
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
