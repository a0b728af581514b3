// MUTATIONS=100000 runs the full set.

import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import * as fc from "fast-check";
import { createHandler, type UsageRecord } from "../mod.ts";
import { ASK, assertGrammar, parseEvents, THINK } from "./support/proxy.ts";
import { call, type Json, reasoning, search, text, upstreamEvents } from "./support/script.ts";
import { assistant, result, say, tool, use, user } from "./support/translate.ts";

const RUNS = Number(Deno.env.get("MUTATIONS") ?? 3000);

const schema = { type: "object", properties: { a: { type: "array", pattern: "x", format: "date" } }, required: ["a"] };
const REQUEST = {
  ...ASK,
  ...THINK,
  system: [say("Be brief.")],
  stop_sequences: ["END"],
  metadata: { user_id: '{"session_id":"s"}' },
  output_config: { effort: "high", format: { type: "json_schema", schema } },
  tools: [tool("Read", { input_schema: schema, strict: true }), { type: "web_search_20250305", name: "web_search" }],
  tool_choice: { type: "tool", name: "Read" },
  messages: [
    user(say("Hi"), { type: "document", source: { type: "content", content: "Text" } }),
    {
      role: "system",
      content: [{ type: "tool_addition", tool: { type: "tool_definition", definition: tool("New") } }],
    },
    assistant({ type: "thinking", thinking: "Hm", signature: "tt1.rs_1.x" }, use("a", "Read", { a: [1] })),
    user(result("a", [say("Done"), { type: "tool_reference", tool_name: "New" }])),
  ],
};

const note = { type: "url_citation", url: "u", title: "t", start_index: 0, end_index: 2 };
const items = [reasoning("Hm", "sealed"), search("q", ["u"]), text("Hello", [note]), call("Read", { a: 1 })];
const EVENTS = [
  { type: "codex.rate_limits", rate_limits: { primary: { used_percent: 1, window_minutes: 300, reset_at: 1 } } },
  ...upstreamEvents({ items, end: { output: items.map(({ done }) => done) } }),
];

const junk = fc.oneof(
  fc.jsonValue({ maxDepth: 2 }),
  fc.constantFrom(undefined, null, "", -1, 1e308, "__proto__", "constructor", "\ud800", { toString: 1 }),
  fc.constantFrom("error", "response.failed", "message", "function_call", "reasoning", "text", "tool_use"),
  fc.constantFrom<unknown>(...EVENTS, ...REQUEST.messages, { type: "error", error: { resets_at: 1e300, code: [] } }),
);
const edits = fc.array(fc.tuple(fc.noBias(fc.nat()), junk), { minLength: 1, maxLength: 3 });
const splice = fc.option(
  fc.tuple(fc.noBias(fc.nat()), fc.nat(8), fc.string({ unit: fc.constantFrom(...'\n\r"{}[:,\\x') })),
  { freq: 2 },
);

function slots(holder: Json): [Json, string][] {
  return Object.entries(holder).flatMap(([key, value]) => [
    [holder, key] as [Json, string],
    ...value && typeof value === "object" ? slots(value) : [],
  ]);
}

function mutate<T extends Json>(original: T, changes: [number, unknown][]): T {
  const copy = JSON.parse(JSON.stringify(original));
  for (const [pick, value] of changes) {
    const all = slots(copy);
    const [holder, key] = all[pick % all.length];
    holder[key] = structuredClone(value);
  }
  return copy;
}

function damage(wire: string, cut: [number, number, string] | null): string {
  if (!cut) return wire;
  const at = cut[0] % wire.length;
  return wire.slice(0, at) + cut[2] + wire.slice(at + cut[1]);
}

const toWire = (events: unknown[]) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");

describe("seeded mutations", () => {
  let upstreamBody = "";
  let records: UsageRecord[] = [];
  const handler = createHandler({
    upstream: { fetch: () => Promise.resolve(new Response(upstreamBody)) },
    clientKeys: "none",
    onUsage: (record) => records.push(record),
  });

  async function check(body: string, upstream: string): Promise<number> {
    [upstreamBody, records] = [upstream, []];
    const response = await handler(new Request("http://localhost/v1/messages", { method: "POST", body }));
    const reply = await response.text();
    assert(response.status !== 500 && records[0]?.status !== 500, reply);
    if (response.headers.get("content-type") === "text/event-stream") assertGrammar(parseEvents(reply));
    else assertEquals(JSON.parse(reply).type, response.ok ? "message" : "error");
    return response.status;
  }

  it("of a request give a reply or a 400", async () => {
    const wire = toWire(EVENTS);
    const property = fc.asyncProperty(edits, splice, fc.boolean(), async (changes, cut, stream) => {
      const status = await check(damage(JSON.stringify(mutate({ ...REQUEST, stream }, changes)), cut), wire);
      assertEquals([status, records.length], status === 200 ? [200, 1] : [400, 0]);
    });
    await fc.assert(property, { seed: 1, numRuns: RUNS / 2 });
  });

  it("of a stream give a well-formed reply or error, and one report", async () => {
    const property = fc.asyncProperty(edits, splice, fc.boolean(), async (changes, cut, stream) => {
      await check(JSON.stringify({ ...REQUEST, stream }), damage(toWire(mutate(EVENTS, changes)), cut));
      assertEquals(records.length, 1);
    });
    await fc.assert(property, { seed: 2, numRuns: RUNS / 2 });
  });
});
