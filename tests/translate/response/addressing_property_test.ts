// RUNS=100000 tries far more streams.

import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import * as fc from "fast-check";
import { foldMessage, MessagesStream, ProxyError, toResponsesRequest } from "../../../mod.ts";
import { ASK, assertGrammar, THINK } from "../../support/proxy.ts";
import { call, interleave, type Item, type Json, reasoning, text } from "../../support/script.ts";

const RUNS = Number(Deno.env.get("RUNS") ?? 1500);

const words = fc.string({ unit: fc.constantFrom(..."ab 語"), maxLength: 10 });
const kinds = fc.array(fc.tuple(fc.constantFrom("text", "thinking", "call"), words), { minLength: 1, maxLength: 4 });

/** Each item's content starts with its position, so that no two are alike. */
function toItem([kind, content]: [string, string], n: number): { item: Item; block: unknown } {
  const [own, more] = [`${n}${content}.`, `${n}!`];
  if (kind === "text") return { item: text(own), block: own };
  if (kind === "thinking") return { item: reasoning([own, more], "sealed"), block: `${own}\n\n${more}` };
  return { item: call(`tool${n}`, { own }), block: [`tool${n}`, { own }] };
}

const isDelta = ({ type }: Json) => type.endsWith(".delta");
const isAdded = ({ type }: Json) => type === "response.output_item.added";

/** What servers make of an event's index. */
const INDEXES: Record<string, (event: Json) => number | undefined> = {
  right: (event) => event.output_index,
  missing: () => undefined,
  "missing on deltas": (event) => isDelta(event) ? undefined : event.output_index,
  repeated: () => 0,
  "shifted on deltas": (event) => event.output_index + Number(isDelta(event)),
  "shifted after the announcement": (event) => event.output_index + Number(!isAdded(event)),
  "shifted back": (event) => event.output_index - Number(!isAdded(event)),
};

/** And of its item's id. */
const IDS: Record<string, (id: string, event: Json, n: number) => string | undefined> = {
  stable: (id) => id,
  "missing on deltas": (id, event) => isDelta(event) ? undefined : id,
  missing: () => undefined,
  changing: (_id, _event, n) => `id_${n}`,
  repeated: () => "id",
};

const server = fc.record({
  index: fc.constantFrom(...Object.keys(INDEXES)),
  id: fc.constantFrom(...Object.keys(IDS)),
  announces: fc.boolean(),
  finishesParts: fc.boolean(),
  listsOutput: fc.boolean(),
  picks: fc.oneof(fc.constant([0]), fc.array(fc.nat(12), { minLength: 1, maxLength: 12 })),
  lostDeltas: fc.oneof(fc.constant<number[]>([]), fc.array(fc.nat(40), { maxLength: 6 })),
  batchSize: fc.constantFrom(1, 3, 1000),
});
type Server = typeof server extends fc.Arbitrary<infer T> ? T : never;

function eventsOf(items: Item[], style: Server): Json[] {
  const events = interleave(items, style.picks)
    .filter((event, n) => !(isDelta(event) && style.lostDeltas.includes(n)))
    .filter((event) => style.announces || !isAdded(event))
    .filter((event) => style.finishesParts || event.item || !event.type.endsWith(".done"))
    .map((event, n) => {
      const id = IDS[style.id](event.item?.id ?? event.item_id, event, n);
      const named = event.item ? { item: { ...event.item, id } } : { item_id: id };
      return { ...event, ...named, output_index: INDEXES[style.index](event) };
    });
  const listed = items.map(({ done }, n) => ({ ...done, id: IDS[style.id](done.id, { type: "" }, -1 - n) }));
  return [...events, { type: "response.completed", response: { output: style.listsOutput ? listed : [] } }];
}

/** The blocks that a client gets, or `undefined` if it gets an error. */
async function received(events: Json[], batchSize: number): Promise<unknown[] | undefined> {
  const lines = events.map((event) => [`data: ${JSON.stringify(event)}`, ""]);
  const batches = Object.values(Object.groupBy(lines, (_, n) => Math.floor(n / batchSize))).map((batch) =>
    batch!.flat()
  );
  const { reply } = toResponsesRequest({ ...ASK, ...THINK });
  const translated = await Array.fromAsync(ReadableStream.from(batches).pipeThrough(new MessagesStream(reply)));
  assertGrammar(translated);
  try {
    return (await foldMessage(translated)).content.map((block: Json) =>
      block.text ?? block.thinking ?? [block.name, block.input]
    );
  } catch (error) {
    assert(error instanceof ProxyError && error.status === 502, String(error));
  }
}

/** Without announcements, nothing says in which order interleaved items began. */
const inAnyOrder = (blocks: unknown[]) => blocks.map((block) => JSON.stringify(block)).sort();

describe("for generated streams with missing, repeated and shifted indexes and ids", () => {
  it("the outcome is the right message or an error, even with deltas lost", async () => {
    const property = fc.asyncProperty(kinds, server, async (kinds, style) => {
      const made = kinds.map(toItem);
      const blocks = await received(eventsOf(made.map(({ item }) => item), style), style.batchSize);
      const arranged = style.announces || style.picks.length === 1 && style.picks[0] === 0 ? Array.from : inAnyOrder;
      if (blocks) assertEquals(arranged(blocks), arranged(made.map(({ block }) => block)));
    });
    await fc.assert(property, { seed: 5, numRuns: RUNS });
  });

  it("it is the right message if items are announced, and either their ids or their indexes are sound", async () => {
    const sound = server.filter(({ id, index }) => id === "stable" || index === "right");
    const property = fc.asyncProperty(kinds, sound, async (kinds, style) => {
      const made = kinds.map(toItem);
      // A lost delta can be made good only while nothing has gone out.
      const lostDeltas = style.batchSize === 1000 ? style.lostDeltas : [];
      const events = eventsOf(made.map(({ item }) => item), { ...style, announces: true, lostDeltas });
      assertEquals(await received(events, style.batchSize), made.map(({ block }) => block));
    });
    await fc.assert(property, { seed: 6, numRuns: RUNS / 2 });
  });
});
