import { APIError } from "@anthropic-ai/sdk";
import { assertEquals, assertNotEquals, assertRejects, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { MODES, parseEvents, readUntil, startProxy, THINK, withoutNotes } from "../../support/proxy.ts";
import { used } from "../../support/reply.ts";
import { call, type Json, reasoning, search, sse, text, upstreamEvents, USAGE } from "../../support/script.ts";
import { assistant, result, say, user } from "../../support/translate.ts";
import { liveReply, type Responder } from "../../support/upstream.ts";

/** Runs a check on the message of each mode. */
async function inBothModes(respond: Responder, fields: Json, check: (message: Json) => void): Promise<void> {
  await using proxy = startProxy(respond);
  for (const stream of MODES) check(await proxy.ask(stream, fields));
}

describe("a reply", () => {
  it("starts with zero usage, a new id and the model name that was asked for", async () => {
    await using proxy = startProxy();
    const start = async () => parseEvents(await (await proxy.post({ stream: true })).text())[0].message;
    const [first, second] = [await start(), await start()];
    assertEquals([first.model, Object.values(first.usage).filter((count) => count !== null)], ["gpt-5.5", [
      0,
      0,
      0,
      0,
    ]]);
    assertNotEquals(first.id, second.id);
    assertEquals([proxy.records[0].id, proxy.records[0].model], [first.id, "gpt-5.5-2026-04-23"]);
  });

  it("passes each delta on before the next one comes", async () => {
    const live = liveReply();
    await using proxy = startProxy(() => live.response);
    const events = upstreamEvents({ items: [text(["one", "two"])] });
    live.send(events.slice(0, 5));
    const reader = (await proxy.post({ stream: true }, { headers: { "accept-encoding": "gzip, br" } })).body!
      .getReader();
    await readUntil(reader, '"one"');
    live.send(events.slice(5, 6));
    await readUntil(reader, '"two"');
    live.send(events.slice(6));
    await readUntil(reader, "message_stop");
    await live.cancelled;
  });

  it("closes the block at a stop sequence at once, and reads on for the usage", async () => {
    const live = liveReply();
    await using proxy = startProxy(() => live.response);
    const events = upstreamEvents({ items: [text(["yes</", "block> more"])] });
    live.send(events.slice(0, 6));
    const reader = (await proxy.post({ stream: true, stop_sequences: ["</block>"] })).body!.getReader();
    await readUntil(reader, "content_block_stop");
    live.send(events.slice(6));
    live.close();
    assertStringIncludes(await readUntil(reader, "message_stop"), '"thinking_tokens":163');
  });

  const thought = { items: [reasoning(["One", "Two"], "sealed"), text("Hi")] };
  const signature = `tt1.${thought.items[0].done.id}.sealed`;
  const displays: [string, Json, Json[]][] = [
    ["text and signature", THINK, [{ type: "thinking", thinking: "One\n\nTwo", signature }]],
    ["a signature alone", { thinking: { type: "adaptive", display: "omitted" } }, [{
      type: "thinking",
      thinking: "",
      signature,
    }]],
    ["nothing but the count", {}, []],
  ];
  for (const [what, fields, blocks] of displays) {
    it(`shows reasoning as ${what} if the client asks so`, () =>
      inBothModes(() => thought, fields, ({ content, usage }) => {
        if (content[0].signature) content[0].signature = withoutNotes(content[0].signature);
        assertEquals(content, [...blocks, say("Hi")]);
        assertEquals(usage.output_tokens_details.thinking_tokens, 163);
      }));
  }

  const ends: [Json, string][] = [
    [{ incomplete_details: { reason: "max_output_tokens" } }, "max_tokens"],
    [{ incomplete_details: { reason: "content_filter" } }, "refusal"],
    [{ end_turn: false }, "pause_turn"],
  ];
  for (const [end, reason] of ends) {
    it(`stops with ${reason}`, () =>
      inBothModes(() => ({ items: [text("Hi")], end }), {}, (message) => assertEquals(message.stop_reason, reason)));
  }

  it("takes a call's name from its end, and skips unknown events and items", () => {
    const late = call("Read", { a: 1 }, "call_1");
    const unknown = {
      added: { type: "future" },
      events: [{ type: "response.future.delta" }],
      done: { type: "future" },
    };
    const items = [unknown, { ...late, added: { type: "function_call" } }];
    return inBothModes(
      () => ({ items }),
      {},
      ({ content }) => assertEquals(content, [used("call_1", "Read", { a: 1 })]),
    );
  });

  it("gives a new id to a call that reuses one", () => {
    const messages = [assistant(used("call_0")), user(result("call_0", "x"))];
    const items = ["call_0", "call_1", "call_1"].map((id) => call("Read", {}, id));
    return inBothModes(() => ({ items }), { messages }, ({ content }) => {
      assertEquals(new Set(["call_0", ...content.map(({ id }: Json) => id)]).size, 4);
    });
  });

  it("keeps every digit of a large integer in a folded call", async () => {
    await using proxy = startProxy(() => ({ items: [call("Find", '{"id":12345678901234567891}')] }));
    assertStringIncludes(await (await proxy.post()).text(), '"input":{"id":12345678901234567891}');
  });

  it("fails if a finished call has broken arguments, and still records the usage", async () => {
    await using proxy = startProxy(() => ({ items: [call("Bash", '{"command":"rm -r build/')] }));
    for (const stream of MODES) await assertRejects(() => proxy.ask(stream), APIError, "valid JSON arguments");
    assertEquals(
      proxy.records.map(({ outcome, usage }) => [outcome, usage.output_tokens]),
      [["failed", 518], ["failed", 518]],
    );
  });

  it("carries a search, its results, its citations and its count", () => {
    const url = "https://example.com/";
    const note = { type: "url_citation", url, title: "Example", start_index: 4, end_index: 8 };
    const items = [search("news", [url]), text("See this.", [note])];
    return inBothModes(() => ({ items }), {}, ({ content: [asked, found, answer], usage, stop_reason }) => {
      assertEquals([asked.type, asked.input, found.tool_use_id], ["server_tool_use", { query: "news" }, asked.id]);
      assertEquals([found.content[0].url, answer.citations[0].url, answer.citations[0].cited_text], [url, url, "this"]);
      assertEquals([usage.server_tool_use.web_search_requests, stop_reason], [1, "end_turn"]);
    });
  });

  const output = [reasoning("Hm", "sealed"), text("Hi"), call("Read", { a: 1 })].map(({ done }) => done);
  const response = { object: "response", status: "completed", error: null, output, usage: USAGE };
  const wholes: [string, string][] = [
    ["one JSON response", JSON.stringify(response)],
    ["indented JSON", JSON.stringify(response, null, 2) + "\n"],
    ["a terminal event alone", sse([{ type: "response.completed", response }])],
    ["a stream that lacks its last blank line", sse([{ type: "response.completed", response }]).trimEnd()],
  ];
  for (const [what, body] of wholes) {
    it(`is whole from ${what}`, () =>
      inBothModes(() => new Response(body), THINK, ({ content, usage }) => {
        assertEquals([content[0].thinking, content[1].text, content[2].input], ["Hm", "Hi", { a: 1 }]);
        assertEquals(usage.output_tokens_details.thinking_tokens, 163);
      }));
  }
});
