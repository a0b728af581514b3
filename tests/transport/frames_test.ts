import { assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { randomBytes } from "node:crypto";
import { text, upstreamEvents } from "../support/script.ts";
import { AGENT, agent, READ, reads, startSocketProxy } from "../support/socket_proxy.ts";
import { liveReply } from "../support/upstream.ts";
import { until } from "../support/proxy.ts";

/** Tools of this many characters, which deflate can bring down only to three quarters. */
const toolsOf = (length: number) => [{ ...READ, description: randomBytes(length * 0.75).toString("base64") }];

describe("the tools of a conversation's frames", () => {
  const servers = [
    ["keeps its window", true, 20_000, [15, 0, 15, 0]],
    ["keeps its window, which they do not fit", true, 40_000, [30, 30, 30, 30]],
    ["keeps no window", { clientNoContextTakeover: true }, 20_000, [15, 15, 15, 15]],
    ["has no deflate", false, 20_000, [20, 20, 20, 20]],
  ] as const;
  for (const [server, deflate, length, kilobytes] of servers) {
    it(`arrive whole, in the fewest bytes, at a server that ${server}`, async () => {
      await using proxy = await startSocketProxy(reads, { deflate });
      const tools = toolsOf(length);
      const main = agent("Start", { tools });
      for (let turn = 0; turn < 4; turn++) await main.step(proxy);
      assertEquals(
        proxy.upstream.frames.map((frame) => frame.tools[0].description),
        Array(4).fill(tools[0].description),
      );
      assertEquals(proxy.records.map(({ bytesSent }) => Math.floor(bytesSent / 1000)), [...kilobytes]);
      assertEquals(proxy.upstream.counts, { handshakes: 1, posts: 0 });
    });
  }

  it("keep the order of their properties, though an earlier list differs in nothing else", async () => {
    await using proxy = await startSocketProxy();
    for (const properties of [{ a: {}, b: {} }, { b: {}, a: {} }]) {
      await proxy.ask(true, { ...AGENT, tools: [{ ...READ, input_schema: { type: "object", properties } }] });
      assertEquals(Object.keys(proxy.upstream.frames.at(-1)!.tools[0].parameters.properties), Object.keys(properties));
    }
  });

  it("arrive whole when other requests share the socket", async () => {
    await using proxy = await startSocketProxy();
    const [first, second] = [toolsOf(4000), toolsOf(4000)];
    const asked = [first, second, second, first, [], first, [READ], first, first, first];
    const session = { ...AGENT, system: "Be brief. ".repeat(200), metadata: { user_id: '{"session_id":"one"}' } };
    for (const tools of asked) await proxy.ask(true, { ...session, tools });
    assertEquals(proxy.upstream.counts, { handshakes: 1, posts: 0 });
    const seen = proxy.upstream.frames.map(({ tools }) => tools?.[0].description);
    assertEquals(seen, asked.map((tools) => (tools[0] as { description?: string })?.description));
  });
});

describe("a frame from the upstream", () => {
  it("is passed over if it only echoes a large request, and read if it only looks like that", async () => {
    const said = '{"type":"response.created"'.repeat(200);
    const echo = { instructions: "Be brief. ".repeat(1000) };
    await using proxy = await startSocketProxy(() => ({ items: [text([said])], echo }));
    assertEquals((await proxy.ask(true, AGENT)).content[0].text, said);
  });

  it("has a byte that is not UTF-8 replaced, as it would be over HTTP", async () => {
    const live = liveReply();
    await using proxy = await startSocketProxy(() => live.response);
    const asking = proxy.ask(true, AGENT);
    await until(() => proxy.upstream.requests.length > 0);
    const { socket } = proxy.upstream.connections[0];
    for (const event of upstreamEvents({ items: [text("caf\xe9")] })) {
      socket.send(Buffer.from(JSON.stringify(event), "latin1"), { binary: false });
    }
    assertEquals((await asking).content[0].text, "caf\ufffd");
  });
});
