import { APIError } from "@anthropic-ai/sdk";
import { assertEquals, assertMatch, assertRejects } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { assertGrammar, MODES, parseEvents, readUntil, startProxy } from "../../support/proxy.ts";
import { used } from "../../support/reply.ts";
import { call, type Item, itemEvents, type Json, text, upstreamEvents, USAGE } from "../../support/script.ts";
import { say } from "../../support/translate.ts";
import { type Answer, liveReply } from "../../support/upstream.ts";

const END = { type: "response.completed", response: { usage: USAGE } };
const JSON_FORMAT = { output_config: { format: { type: "json_schema", schema: { type: "object" } } } };

const without = (fields: string[], events: Json[]) =>
  events.map((event) => Object.fromEntries(Object.entries(event).filter(([name]) => !fields.includes(name))));
const doneOnly = (item: Item) => ({ type: "response.output_item.done", item: item.done });
const inPhase = (phase: string, { added, events, done }: Item) => (
  { added: { ...added, phase }, events, done: { ...done, phase } }
);

/** An item whose deltas are not those of its final value. */
function withDeltas(item: Item, ...deltas: string[]): Json[] {
  const [added, ...rest] = itemEvents(item, 0);
  const model = rest.find(({ delta }) => delta)!;
  return [added, ...deltas.map((delta) => ({ ...model, delta })), ...rest.filter(({ type }) => type.endsWith(".done"))];
}

async function assertContent(answer: Answer, content: Json[], fields: Json = {}, stopReason?: string) {
  await using proxy = startProxy(() => answer);
  for (const stream of MODES) {
    const message = await proxy.ask(stream, fields);
    assertEquals(message.content, content);
    if (stopReason) assertEquals(message.stop_reason, stopReason);
  }
}

/** Streams each part only once the client has seen the text that goes with the part before. */
async function streamed(fields: Json, first: Json[], seen: string, rest: Json[]): Promise<Json[]> {
  const live = liveReply();
  await using proxy = startProxy(() => live.response);
  live.send(first);
  const reader = (await proxy.post({ ...fields, stream: true })).body!.getReader();
  let received = await readUntil(reader, seen);
  live.send(rest);
  live.close();
  for (let chunk; !(chunk = await reader.read()).done;) received += new TextDecoder().decode(chunk.value);
  assertGrammar(parseEvents(received));
  return parseEvents(received);
}

const lastTypes = (events: Json[]) => events.slice(-2).map(({ type }) => type);
const [a, b] = ["a", "b"].map((path) => call("Read", { path }, `call_${path}`));
const BOTH_CALLS = ["a", "b"].map((path) => used(`call_${path}`, "Read", { path }));

describe("an event finds its item", () => {
  it("by its id, where there is no index and every item ends last, as with llama.cpp", () => {
    const events = without(["output_index"], [a, b].flatMap(itemEvents));
    const isEnd = ({ type }: Json) => type.endsWith(".done");
    return assertContent([...events.filter((event) => !isEnd(event)), ...events.filter(isEnd), END], BOTH_CALLS);
  });

  it("where items come only as finished ones, with or without ids", async () => {
    await assertContent([doneOnly(a), doneOnly(b), END], BOTH_CALLS);
    const messages = [text("One"), text("Two")];
    await assertContent([...messages.map(doneOnly), END], [say("One"), say("Two")]);
    const nameless = messages.map(({ done }) => ({ type: "response.output_item.done", item: { ...done, id: null } }));
    await assertContent([...nameless, END], [say("One"), say("Two")]);
  });

  it("where only the deltas lack an index, and even an id", async () => {
    for (const missing of [["output_index"], ["output_index", "item_id", "content_index"]]) {
      const events = itemEvents(text("Once only"), 1).flatMap((event) =>
        event.delta ? without(missing, [event]) : event
      );
      await assertContent([...events, END], [say("Once only")]);
    }
  });

  it("where its start and its end come twice, and it is listed in the terminal event", () => {
    const end = { type: "response.completed", response: { output: [b.done] } };
    return assertContent([itemEvents(a, 0)[0], ...itemEvents(a, 0), doneOnly(a), ...itemEvents(b, 1), end], BOTH_CALLS);
  });
});

describe("a stream that contradicts itself or has no end of items", () => {
  const [hello] = itemEvents(text("Hello"), 0).filter(({ delta }) => delta);
  const streams: [string, Json[]][] = [
    ["two names", [itemEvents(a, 0)[0], doneOnly({ ...a, done: { ...a.done, name: "Write" } })]],
    ["more text for an item that it had finished", [
      doneOnly({ ...a, done: { type: "message", id: hello.item_id } }),
      hello,
    ]],
    ["two different final values", [doneOnly(a), doneOnly({ ...a, done: { ...a.done, arguments: "{}" } })]],
    ["over 10,000 items", Array.from({ length: 10_001 }, () => doneOnly(text("x")))],
  ];
  for (const [cause, events] of streams) {
    it(`is an error that says "${cause}"`, async () => {
      await using proxy = startProxy(() => [...events, END]);
      for (const stream of MODES) await assertRejects(() => proxy.ask(stream), APIError, cause);
    });
  }
});

describe("a final value that differs from the deltas", () => {
  const cases: [Json[], string, Json][] = [
    [
      withDeltas(call("Bash", { c: "rm -rf a/b" }, "call_1"), '{"c":"rm -rf b'),
      "rm -rf b",
      used("call_1", "Bash", { c: "rm -rf a/b" }),
    ],
    [withDeltas(text("Do NOT delete it."), "Do ", "delete it."), "delete it.", say("Do NOT delete it.")],
  ];
  for (const [events, sent, block] of cases) {
    const deltas = events.findLastIndex(({ delta }) => delta) + 1;

    it(`replaces "${sent}" if that has not gone out`, () => assertContent([...events, END], [block]));

    it(`is an error once "${sent}" has, and its block stays open`, async () => {
      const received = await streamed({}, events.slice(0, deltas), sent, [...events.slice(deltas), END]);
      assertEquals(lastTypes(received), ["content_block_delta", "error"]);
      assertMatch(received.at(-1)!.error.message, /final value/);
    });
  }

  it("only by trimming, or by the spacing of arguments, is no error", async () => {
    for (const events of [withDeltas(text("Hi"), "\nHi "), withDeltas(call("Read", { a: "Hi" }), '{ "a": "Hi" }')]) {
      const received = await streamed({}, events.slice(0, 2), "Hi", [...events.slice(2), END]);
      assertEquals(received.at(-1)!.type, "message_stop");
    }
  });
});

describe("a call that is not whole", () => {
  const broken = call("Bash", '{"command":"rm -r build","dry_run":tr');
  const scripts: [string, Json[], Json][] = [
    ["was announced and never filled", [itemEvents(a, 0)[0], END], {}],
    ["has broken arguments", upstreamEvents({ items: [broken] }), {}],
    ["comes before a stop sequence", upstreamEvents({ items: [broken, text("a END")] }), { stop_sequences: ["END"] }],
  ];
  for (const [what, events, fields] of scripts) {
    it(`is an error, and never closes its block, if it ${what}`, async () => {
      const received = await streamed(fields, events.slice(0, -1), '"tool_use"', events.slice(-1));
      assertEquals(received.filter(({ type }) => /_stop|error/.test(type)).map(({ type }) => type), ["error"]);
      await using proxy = startProxy(() => events);
      assertEquals((await assertRejects(() => proxy.ask(false, fields), APIError, "valid JSON")).status, 502);
    });
  }

  it("ends a reply that was cut, whatever follows it", () => {
    const end = { incomplete_details: { reason: "max_output_tokens" } };
    const block = used(broken.done.call_id, "Bash", { command: "rm -r build" });
    return assertContent({ items: [broken, text("a END")], end }, [block], { stop_sequences: ["END"] }, "max_tokens");
  });
});

describe("blanks without end", () => {
  const starts: [string, Json[], Json][] = [
    ["after arguments", withDeltas(a, '{"path":"a"').slice(0, 2), {}],
    ["inside a string", withDeltas(a, '{"path":"a\\"').slice(0, 2), {}],
    ["in a JSON answer", withDeltas(text("{}"), '{"path":"a"').slice(0, 2), JSON_FORMAT],
  ];
  for (const [where, start, fields] of starts) {
    it(`${where} are an error that clients retry, and end the upstream call`, async () => {
      const live = liveReply();
      await using proxy = startProxy(() => live.response);
      live.send([...start, ...Array(where.includes("string") ? 9000 : 200).fill({ ...start[1], delta: " \t \n    " })]);
      assertEquals((await assertRejects(() => proxy.ask(false, fields), APIError, "blanks without end")).status, 502);
      await live.cancelled;
    });
  }

  it("are not a long run in a string, or in plain text", () => {
    const padded = `a${" ".repeat(5000)}b`;
    const items = [text(padded), call("Write", { padded }, "call_1")];
    return assertContent({ items }, [say(padded), used("call_1", "Write", { padded })]);
  });
});

describe("under a JSON format", () => {
  const [aside, answer] = [
    inPhase("commentary", text('{"done":false}')),
    inPhase("final_answer", text('{"done":true}')),
  ];

  it("commentary gives way to the final answer", async () => {
    await assertContent({ items: [aside, answer] }, [say('{"done":true}')], JSON_FORMAT);
    await assertContent({ items: [aside, answer] }, [say('{"done":false}'), say('{"done":true}')]);
  });

  it("commentary is the answer if there is no other", () =>
    assertContent({ items: [aside] }, [say('{"done":false}')], JSON_FORMAT));

  it("commentary that is marked only after it has gone out is an error", async () => {
    const events = upstreamEvents({ items: [{ ...aside, added: { ...aside.added, phase: null } }, answer] });
    assertEquals((await streamed(JSON_FORMAT, events.slice(0, 6), "done", events.slice(6))).at(-1)!.type, "error");
  });
});

describe("a reply that is called completed", () => {
  it("stops with max_tokens if it is exactly as long as the cap that was sent", async () => {
    const script = { items: [text("Hi")] };
    for (const [max_tokens, reason] of [[518, "max_tokens"], [519, "end_turn"], [500, "end_turn"]] as const) {
      await assertContent(script, [say("Hi")], { max_tokens }, reason);
    }
    await using plan = startProxy(() => script, { route: "codex" });
    assertEquals((await plan.ask(false, { max_tokens: 518 })).stop_reason, "end_turn");
  });
});

describe("a citation marker", () => {
  const marked = "high. \ue200cite\ue202turn0search1\ue202turn0news2\ue201Next";

  it("is taken out, wherever the deltas divide it", async () => {
    for (let cut = "high. ".length; cut < marked.length; cut++) {
      const events = upstreamEvents({ items: [text([marked.slice(0, cut), marked.slice(cut)])] });
      const received = await streamed({}, events.slice(0, 5), "high. ", events.slice(5));
      assertEquals(received.map(({ delta }) => delta?.text ?? "").join(""), "high. Next");
    }
  });

  it("is not an icon with the same first character, and does not hide a stop sequence", async () => {
    await assertContent({ items: [text("\ue200 icon \ue200")] }, [say("\ue200 icon \ue200")]);
    await assertContent({ items: [text(marked)] }, [say("high")], { stop_sequences: [". Next"] }, "stop_sequence");
  });
});
