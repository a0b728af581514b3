import Anthropic from "@anthropic-ai/sdk";
import { assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import * as fc from "fast-check";
import { createHandler } from "../../../mod.ts";
import { ASK, assertGrammar, parseEvents, THINK } from "../../support/proxy.ts";
import { call, interleave, type Item, type Json, reasoning, text, upstreamEvents } from "../../support/script.ts";

const words = fc.string({ unit: fc.constantFrom(...'ab \n\r"\\é語🙂\u2028'), minLength: 1, maxLength: 20 });

/** An item, and the block that it should become. */
const item = fc.oneof(
  words.map((content) => ({ item: text(content), block: [content] })),
  fc.array(words, { maxLength: 3 }).map((parts) => ({ item: reasoning(parts, "sealed"), block: [parts.join("\n\n")] })),
  fc.dictionary(words, words, { maxKeys: 3, noNullPrototype: true })
    .map((input) => ({ item: call("tool", input), block: [JSON.stringify(input)] })),
);

/** Servers leave out the later deltas, or the events between them and the item's end. */
function thin({ added, events, done }: Item, keep: number): Item {
  return { added, events: keep % 3 === 0 ? events : events.slice(0, keep), done };
}

/** A whole stream whose item ids change from event to event. */
function interleaved(items: Item[], picks: number[]): Json[] {
  const frame = upstreamEvents({ items: [] });
  const merged = interleave(items, picks).map((event, n) => ({ ...event, item_id: `changes_${n}` }));
  return [...frame.slice(0, -1), ...merged, frame.at(-1)!];
}

const framing = fc.record({
  end: fc.constantFrom("\n", "\r\n", "\r"),
  space: fc.constantFrom(" ", ""),
  named: fc.boolean(),
  multiLine: fc.boolean(),
  noise: fc.constantFrom("", ": comment\n", ": comment\n\n", "id: 7\nretry: 10\n"),
  start: fc.constantFrom("", "\uFEFF", "\n"),
  tail: fc.constantFrom("", "data: [DONE]\n\n"),
});

function frame(events: Json[], style: typeof framing extends fc.Arbitrary<infer T> ? T : never): Uint8Array {
  const frames = events.map((event) => {
    const data = JSON.stringify(event, null, style.multiLine ? 1 : 0).split("\n").map((line) =>
      `data:${style.space}${line}\n`
    );
    return `${style.noise}${style.named ? `event:${style.space}${event.type}\n` : ""}${data.join("")}\n`;
  });
  return new TextEncoder().encode((style.start + frames.join("") + style.tail).replaceAll("\n", style.end));
}

/** A proxy whose upstream sends exactly these chunks. Over a socket, chunks would merge. */
function proxyFor(bytes: Uint8Array, sizes: number[]) {
  const chunks: Uint8Array[] = [];
  for (let at = 0; at < bytes.length; at += chunks.at(-1)!.length) {
    chunks.push(bytes.slice(at, at + sizes[chunks.length % sizes.length]));
  }
  const upstream = { fetch: () => Promise.resolve(new Response(ReadableStream.from(chunks))) };
  const handler = createHandler({ upstream, clientKeys: "none" });
  const fetch = (url: RequestInfo | URL, init?: RequestInit) => handler(new Request(url, init));
  return new Anthropic({ apiKey: "unused", baseURL: "http://127.0.0.1", fetch, maxRetries: 0 });
}

/** The events of the streamed reply, once they have passed the grammar and given the same message as the other mode. */
async function bothModes(sdk: Anthropic, fields: Json): Promise<{ events: Json[]; message: Json }> {
  const params = { ...ASK, ...fields };
  const events = parseEvents(await (await sdk.messages.create({ ...params, stream: true }).asResponse()).text());
  assertGrammar(events);
  const pick = ({ content, stop_reason, stop_sequence, usage }: Json) =>
    JSON.parse(JSON.stringify({ content, stop_reason, stop_sequence, usage }));
  const message = pick(await sdk.messages.create(params));
  assertEquals(pick(await sdk.messages.stream(params).finalMessage()), message);
  return { events, message };
}

const sizes = fc.array(fc.integer({ min: 1, max: 300 }), { minLength: 1, maxLength: 6 });
const PLAIN = { end: "\n", space: " ", named: true, multiLine: false, noise: "", start: "", tail: "" } as const;

describe("for generated streams", () => {
  it("any interleaving, framing and chunking keeps the grammar and every byte, in both modes", async () => {
    const picks = fc.array(fc.nat(12), { minLength: 1, maxLength: 12 });
    const property = fc.asyncProperty(fc.array(item, { maxLength: 5 }), picks, framing, sizes, async (...given) => {
      const [made, picks, style, sizes] = given;
      const items = made.map(({ item }, n) => thin(item, picks[n % picks.length]));
      const { events } = await bothModes(proxyFor(frame(interleaved(items, picks), style), sizes), THINK);
      const contents = made.map((_, n) =>
        events.filter(({ index, delta }) => index === n && delta)
          .map(({ delta }) => delta.text ?? delta.thinking ?? delta.partial_json ?? "").join("")
      );
      assertEquals(contents, made.flatMap(({ block }) => block));
      assertEquals(events.filter(({ type }) => type === "content_block_start").length, made.length);
    });
    await fc.assert(property, { seed: 3, numRuns: 250 });
  });

  it("a stop sequence cuts where a model would have stopped, however the deltas fall", async () => {
    const letters = (maxLength: number) =>
      fc.string({ unit: fc.constantFrom("a", "b", "🙂"), minLength: 1, maxLength });
    const lists = [4, 5].map((length) => fc.array(letters(length), { minLength: 1, maxLength: 5 }));
    const property = fc.asyncProperty(lists[0], lists[1], async (deltas, stop_sequences) => {
      const whole = deltas.join("");
      let expected = [whole, null] as [string, string | null];
      for (let end = whole.length; end > 0; end--) {
        const [met] = stop_sequences.filter((stop) => whole.slice(0, end).endsWith(stop)).sort((a, b) =>
          b.length - a.length
        );
        if (met) expected = [whole.slice(0, end - met.length), met];
      }
      const bytes = frame(upstreamEvents({ items: [text(deltas), call("late", {})] }), PLAIN);
      const { message } = await bothModes(proxyFor(bytes, [1000]), { stop_sequences });
      assertEquals([message.content[0].text, message.stop_sequence], expected);
      assertEquals([message.content.length, message.stop_reason], expected[1] ? [1, "stop_sequence"] : [2, "tool_use"]);
      assertEquals(message.usage.output_tokens_details, { thinking_tokens: 163 });
    });
    await fc.assert(property, { seed: 4, numRuns: 200 });
  });

  it("a call cut at any character gives max_tokens, and the same input in both modes", async () => {
    const json = JSON.stringify({ path: 'a"b', lines: [12, { deep: true }, "x"], none: null, size: -1.5 });
    for (let length = 0; length < json.length; length++) {
      const end = { incomplete_details: { reason: "max_output_tokens" } };
      const bytes = frame(upstreamEvents({ items: [call("tool", json.slice(0, length))], end }), PLAIN);
      assertEquals((await bothModes(proxyFor(bytes, [1000]), {})).message.stop_reason, "max_tokens");
    }
  });
});
