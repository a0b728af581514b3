import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import * as fc from "fast-check";
import { DeltaReader } from "../../src/protocol/responses/delta_reader.ts";
import { isObject, tryParseJson } from "../../src/util/json.ts";

const UNREAD = ["sequence_number", "obfuscation", "logprobs"];

/** What the proxy can see of a parsed text. */
function seen(value: unknown) {
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).filter(([name, each]) => each !== undefined && !UNREAD.includes(name)),
  );
}

const DELTA = {
  type: "response.output_text.delta",
  sequence_number: 4,
  item_id: "msg_1",
  output_index: 1,
  content_index: 0,
  delta: "Hi",
  logprobs: [],
  obfuscation: "MuF250eZCE1",
};

describe("the delta reader", () => {
  it("reads the deltas after the first by a pattern, in any order of members and with spaces", () => {
    const reversed = Object.fromEntries(Object.entries(DELTA).reverse());
    const texts = [JSON.stringify(DELTA), JSON.stringify(reversed).replace(/":/g, '": ').replace(/,"/g, ', "')];
    const { parse } = new DeltaReader();
    for (const text of texts) assertEquals(parse(text), DELTA);
    for (const text of texts) {
      const event = parse(text);
      assert(isObject(event) && !("obfuscation" in event));
      assertEquals(seen(event), seen(DELTA));
    }
  });

  it("gives what JSON.parse gives, whatever it has learnt and however a text is damaged", () => {
    const text = fc.string({
      unit: fc.oneof(fc.constantFrom(...'"\\/\n\0u{},: \ud83d'), fc.string({ unit: "binary" })),
    });
    const index = fc.oneof({ arbitrary: fc.nat(20), weight: 9 }, fc.double(), fc.constant(null));
    const members = fc.record({
      type: fc.constantFrom(DELTA.type, "response.(.*).delta", 'a"b'),
      delta: text,
      item_id: fc.oneof(fc.constant("msg_1"), text),
      output_index: index,
      content_index: index,
      summary_index: index,
      obfuscation: text,
      call_id: text,
    });
    const names = fc.shuffledSubarray([...Object.keys(DELTA), "summary_index", "call_id"], { minLength: 6 });
    const damage = fc.tuple(fc.nat(250), fc.nat(2), fc.constantFrom("", '"', "\\", "0", "\n", "}", ",", '","delta":"'));
    const changes = fc.array(fc.tuple(members, fc.option(damage, { freq: 2 })), { minLength: 8, maxLength: 20 });
    fc.assert(
      fc.property(names, changes, (order, all) => {
        const { parse } = new DeltaReader();
        for (const [values, cut] of all) {
          const whole = JSON.stringify({ ...DELTA, ...values }, order);
          const given = cut ? whole.slice(0, cut[0]) + cut[2] + whole.slice(cut[0] + cut[1]) : whole;
          assertEquals(seen(parse(given)), seen(tryParseJson(given)));
        }
      }),
      { seed: 1, numRuns: Number(Deno.env.get("RUNS") ?? 400) },
    );
  });
});
