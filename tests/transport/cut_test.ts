import { APIError } from "@anthropic-ai/sdk";
import { assertEquals, assertRejects } from "@std/assert";
import * as fc from "fast-check";
import { MODES, startProxy, THINK } from "../support/proxy.ts";
import { call, reasoning, sse, text, upstreamEvents } from "../support/script.ts";
import { hello, startRawServer } from "../support/upstream.ts";

const events = upstreamEvents({ items: [reasoning("Hm, 語", "sealed"), text("Hello 🙂"), call("Read", { a: 1 })] });
const bytes = Buffer.from(sse(events));
const cuts = [
  ...events.map((_, n) => Buffer.byteLength(sse(events.slice(0, n)))),
  ...await fc.sample(fc.nat(bytes.length - 3), { seed: 4, numRuns: 60 }),
];

const HEADS = {
  "by a close": "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n",
  "inside an HTTP chunk": `HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n${(bytes.length + 9).toString(16)}\r\n`,
};

for (const [how, head] of Object.entries(HEADS)) {
  const name = `a stream cut ${how} is an error anywhere before its end, and leaks no timer or socket`;
  Deno.test(name, { sanitizeOps: true, sanitizeResources: true }, async () => {
    let length = 0;
    await using upstream = startRawServer(() => Buffer.concat([Buffer.from(head), bytes.subarray(0, length)]));
    await using proxy = startProxy(hello, { upstream: { baseUrl: upstream.url } });
    for (length of cuts) for (const stream of MODES) await assertRejects(() => proxy.ask(stream, THINK), APIError);
    assertEquals(proxy.records.map(({ outcome }) => outcome), Array(cuts.length * 2).fill("failed"));
    length = bytes.length;
    for (const stream of MODES) assertEquals((await proxy.ask(stream, THINK)).stop_reason, "tool_use");
  });
}
