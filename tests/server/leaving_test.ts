import { APIError } from "@anthropic-ai/sdk";
import { assert, assertEquals, assertMatch, assertRejects, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { getEventListeners } from "node:events";
import type { UsageRecord } from "../../mod.ts";
import { ask, CLIENT_KEY, inMemory, MODES, pause, readUntil, startProxy, until } from "../support/proxy.ts";
import { reasoning, sse, text, upstreamEvents } from "../support/script.ts";
import { say } from "../support/translate.ts";
import { failure, hello, inTurn, liveReply } from "../support/upstream.ts";

const events = upstreamEvents({ items: [reasoning("", "sealed"), text("Hi")] });
const never = () => new Promise<never>(() => {});

/** Deno tells of a client that leaves only once it has a response, unless the body was very small. */
const REAL_SIZE = { system: "Be brief. ".repeat(20_000) };

describe("a client that leaves", () => {
  const moments = [
    ["before output", { stream: true }, 2, 300],
    ["in mid-stream, at once", { stream: true }, 3, 600_000],
    ["a non-streaming reply", { stream: false }, 3, 300],
    ["a small non-streaming request, at once", { stream: false, system: "" }, 3, 600_000],
  ] as const;
  for (const [when, fields, sent, keepAliveMs] of moments) {
    it(`${when} cancels the upstream call, and is reported once`, async () => {
      const live = liveReply();
      live.send(events.slice(0, sent));
      await using proxy = startProxy(() => live.response, { keepAliveMs });
      const leave = new AbortController();
      const reply = proxy.post({ ...REAL_SIZE, ...fields }, { signal: leave.signal }).then((got) => got.text());
      await until(() => proxy.requests.length);
      await pause(100);
      leave.abort();
      await assertRejects(() => reply, DOMException);
      await live.cancelled;
      await until(() => proxy.records.length);
      assertEquals(proxy.records.map(({ outcome, status }) => [outcome, status]), [["cancelled", 499]]);
    });
  }

  it("ends the wait for credentials, and for a fetch that heeds no signal", async () => {
    for (const upstream of [{ credentials: never }, {}]) {
      const records: UsageRecord[] = [];
      const handler = inMemory(never, { upstream, onUsage: (record) => records.push(record) });
      const leave = new AbortController();
      const response = handler(ask({}, { signal: leave.signal }));
      await pause(20);
      leave.abort();
      assertEquals([(await response).status, records.map(({ outcome }) => outcome)], [499, ["cancelled"]]);
    }
  });

  it("from inside the last write, as Deno does it, is no error", async () => {
    const live = liveReply();
    live.send(events.slice(0, 3));
    const { body } = await inMemory(() => live.response)(ask({ stream: true }));
    // A socket gives this order of events only by chance.
    const { prototype } = ReadableStreamDefaultController;
    const { enqueue } = prototype;
    let cancelling: Promise<void> | undefined;
    prototype.enqueue = function (chunk) {
      enqueue.call(this, chunk);
      if (chunk instanceof Uint8Array && new TextDecoder().decode(chunk).includes("message_stop")) {
        cancelling = body!.cancel();
      }
    };
    try {
      live.send(events.slice(3));
      live.close();
      await until(() => cancelling !== undefined);
    } finally {
      prototype.enqueue = enqueue;
    }
  });
});

describe("a long non-streaming reply", () => {
  function slowly(...last: typeof events) {
    const live = liveReply();
    live.send(events.slice(0, 3));
    pause(150).then(() => (live.send(last), live.close()));
    return live.response;
  }

  it("starts with blanks, and is then the same message", async () => {
    await using proxy = startProxy(() => slowly(...events.slice(3)), { keepAliveMs: 20 });
    assertMatch(await (await proxy.post({}, { headers: { "accept-encoding": "gzip, br" } })).text(), /^ +\{"id":/);
    const { content, usage } = await proxy.ask(false);
    assertEquals([content, usage.output_tokens_details], [[say("Hi")], { thinking_tokens: 163 }]);
  });

  it("that then fails tells why and breaks its connection, so that it is never taken for a success", async () => {
    await using proxy = startProxy(() => slowly({ type: "error", code: "server_is_overloaded" }), { keepAliveMs: 20 });
    const reader = (await proxy.post()).body!.getReader();
    assertMatch(await readUntil(reader, "}}"), /^ +\{"type":"error","error":\{"type":"overloaded_error"/);
    await assertRejects(() => reader.read(), TypeError);
    await assertRejects(() => proxy.ask(false), Error);
    assertEquals(proxy.records.map(({ status }) => status), [529, 529]);
  });
});

describe("a shutdown", () => {
  it("ends a request that is still uploading, and every later one", async () => {
    const shutdown = new AbortController();
    await using proxy = startProxy(hello, { signal: shutdown.signal });
    using connection = await Deno.connect({ hostname: "127.0.0.1", port: Number(new URL(proxy.url).port) });
    const head = `POST /v1/messages HTTP/1.1\r\nhost: a\r\nx-api-key: ${CLIENT_KEY}\r\ncontent-length: 500000\r\n\r\n`;
    await connection.write(new TextEncoder().encode(`${head}{"system":"${"x".repeat(20_000)}`));
    await until(() => getEventListeners(shutdown.signal, "abort").length === 1);
    shutdown.abort();
    const reply = new Uint8Array(12);
    await connection.read(reply);
    assertEquals(new TextDecoder().decode(reply), "HTTP/1.1 529");
    await assertRejects(() => proxy.ask(false), APIError, "shutting down");
    assertEquals(proxy.requests, []);
  });

  it("ends a stream whose client has stopped reading", async () => {
    const shutdown = new AbortController();
    const records: UsageRecord[] = [];
    const chunk = new TextEncoder().encode(sse([{ type: "response.output_text.delta", delta: "x".repeat(9000) }]));
    const endless = new ReadableStream({ pull: (body) => body.enqueue(chunk) });
    const options = { signal: shutdown.signal, onUsage: (record: UsageRecord) => records.push(record) };
    const response = await inMemory(() => new Response(endless), options)(ask({ stream: true }));
    await pause(50);
    shutdown.abort();
    await until(() => records.length);
    assertStringIncludes((await response.text()).slice(-200), "shutting down");
  });

  it("has nothing left to end once requests are over, however they ended", async () => {
    const shutdown = new AbortController();
    await using proxy = startProxy(inTurn(hello, hello, failure(500, {})), { signal: shutdown.signal });
    const whileIdle = getEventListeners(shutdown.signal, "abort").length;
    for (const fields of [...MODES.map((stream) => ({ stream })), {}, { max_tokens: "bad" }]) {
      await (await proxy.post(fields)).text();
    }
    await (await proxy.post({ tool_choice: { type: "tool", name: "unknown" } })).text();
    await (await proxy.post({ max_tokens: "bad" }, {}, "/v1/messages/count_tokens")).text();
    assertEquals(getEventListeners(shutdown.signal, "abort").length, whileIdle);
  });
});

describe("a wait for credentials", () => {
  it("times out like any other wait for the upstream", async () => {
    await using proxy = startProxy(hello, { upstream: { credentials: never, idleTimeoutMs: 50 } });
    assert((await assertRejects(() => proxy.ask(true), APIError)).status === 504);
  });
});
