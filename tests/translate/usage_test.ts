import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import * as fc from "fast-check";
import { toClaudeUsage } from "../../mod.ts";
import { MODES, startProxy } from "../support/proxy.ts";
import { NO_VALUE } from "../support/reply.ts";
import { text } from "../support/script.ts";

const BASE = { input_tokens: 420, cache_creation_input_tokens: 0, cache_read_input_tokens: 0, output_tokens: 518 };

describe("the thinking count", () => {
  const cases: [unknown, number | undefined][] = [
    [163, 163],
    [0, 0],
    [undefined, undefined],
    [null, undefined],
    [-1, undefined],
    ["163", undefined],
    [163.9, 163],
    [9999, 518],
  ];
  for (const [reasoning_tokens, expected] of cases) {
    it(`is ${expected ?? "absent"} for ${JSON.stringify(reasoning_tokens)}, in both modes and in onUsage`, async () => {
      const usage = { input_tokens: 420, output_tokens: 518, output_tokens_details: { reasoning_tokens } };
      await using proxy = startProxy(() => ({ items: [text("Hi")], usage }));
      const details = expected === undefined ? {} : { output_tokens_details: { thinking_tokens: expected } };
      for (const stream of MODES) assertEquals((await proxy.ask(stream)).usage, { ...BASE, ...NO_VALUE, ...details });
      assertEquals(proxy.records.map(({ usage }) => usage.thinking_tokens), [expected ?? null, expected ?? null]);
    });
  }

  it("is absent, not clamped to zero, when the output is unknown", () => {
    assertEquals(toClaudeUsage({ output_tokens_details: { reasoning_tokens: 5 } }).output_tokens_details, undefined);
  });
});

describe("toClaudeUsage", () => {
  it("takes cache reads and writes out of the input", () => {
    const usage = toClaudeUsage({
      input_tokens: 100,
      input_tokens_details: { cached_tokens: 60, cache_write_tokens: 30 },
    });
    assertEquals([usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens], [10, 60, 30]);
  });

  it("keeps its rules for any counts", () => {
    const any = fc.oneof(fc.nat(2000), fc.double(), fc.jsonValue({ maxDepth: 1 }), fc.constant(undefined));
    const property = fc.property(
      fc.nat(1500),
      fc.nat(1500),
      any,
      any,
      any,
      (input, output, read, written, reasoning) => {
        const without = {
          input_tokens: input,
          output_tokens: output,
          input_tokens_details: { cached_tokens: read, cache_write_tokens: written },
        };
        const { output_tokens_details, ...rest } = toClaudeUsage({
          ...without,
          output_tokens_details: { reasoning_tokens: reasoning },
        });
        assertEquals(rest, toClaudeUsage(without));
        assertEquals(rest.output_tokens, output);
        assertEquals(rest.input_tokens + rest.cache_read_input_tokens + rest.cache_creation_input_tokens, input);
        assert(
          [rest.input_tokens, rest.cache_read_input_tokens].every((count) => Number.isInteger(count) && count >= 0),
        );
        const isCount = typeof reasoning === "number" && Number.isFinite(reasoning) && reasoning >= 0;
        assertEquals(
          output_tokens_details?.thinking_tokens,
          isCount ? Math.min(reasoning - reasoning % 1, output) : undefined,
        );
      },
    );
    fc.assert(property, { seed: 163, numRuns: 2000 });
  });
});
