import { assertEquals, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { calcPrice, findProvider } from "@pydantic/genai-prices";
import { join } from "node:path";
import { PriceList } from "../../src/ledger/price_list.ts";
import { NEWER_MODELS } from "../../src/ledger/price_table.ts";
import { costOf, inputAbove, Prices, roundDollars } from "../../src/ledger/prices.ts";
import { record, writeLedger } from "../support/records.ts";
import { createSandbox } from "../support/sandbox.ts";

const time = Date.UTC(2027, 0, 4);

/** The cost of `input` tokens, of which 50,000 were read and 10,000 written, with 2,000 of output and three searches. */
async function cost(model: string, input = 80_000, service_tier: string | null = null, prices = new Prices()) {
  const cached = { cache_read_input_tokens: 50_000, cache_creation_input_tokens: 10_000 };
  const usage = { ...cached, input_tokens: input - 60_000, output_tokens: 2000, thinking_tokens: 500 };
  const rates = await prices.ratesFor({ model, service_tier, time, input_above: inputAbove(usage) });
  return rates && roundDollars(costOf({ ...usage, web_searches: 3 }, rates));
}

describe("prices", () => {
  it("of a newer model count the cache, searches, long context and the priority tier", async () => {
    assertEquals(await cost("gpt-6.2-sol"), 0.12);
    assertEquals(await cost("openai/GPT-6.2-sol-2026-12-01", 80_000, "priority"), 0.21);
    assertEquals([await cost("gpt-6.2-sol", 272_000), await cost("gpt-6.2-sol", 272_001)], [0.504, 0.968004]);
  });

  it("are the package's own for each of its OpenAI and Claude models, at every size", async () => {
    const prices = new Prices();
    for (const providerId of ["openai", "anthropic"]) {
      const models = findProvider({ providerId })!.models.filter(({ id }) => /^(gpt-[56]|claude)/.test(id));
      for (const { id } of models.filter(({ id }) => calcPrice({}, id, { providerId }))) {
        for (const input_tokens of [80_000, 100_001, 200_000, 200_001, 272_001]) {
          const usage = { input_tokens, cache_read_tokens: 50_000, cache_write_tokens: 10_000, output_tokens: 2000 };
          const { total_price } = calcPrice(usage, id, { providerId, timestamp: new Date(time) })!;
          const ours = await cost(id, input_tokens, "standard", prices);
          const searches = ours! - total_price;
          assertEquals(searches.toFixed(6), "0.030000", `${id} at ${input_tokens}`);
        }
      }
    }
    assertEquals([await cost("gpt-5.5", 80_000, "flex"), await cost("gpt-6-sol", 80_000, "priority")], [0.1475, 0.22]);
  });

  it("count Anthropic's one-hour cache writes at their own price", async () => {
    await using sandbox = createSandbox();
    const counts = {
      input_tokens: 0,
      cache_read_input_tokens: 0,
      cache_creation_input_tokens: 30_000,
      output_tokens: 0,
    };
    writeLedger(sandbox.ledger, [record(time, { model: "claude-opus-4-5", hourCacheWrites: 20_000 }, counts)]);
    const { total } = JSON.parse((await sandbox.cli(["usage", "--json"])).stdout);
    assertEquals(total.cost_usd, (10_000 * 6.25 + 20_000 * 10) / 1e6);
  });

  it("follow the date of the request", async () => {
    const inputAt = async (day: string) =>
      (await new Prices().ratesFor({ model: "o3", service_tier: null, time: Date.parse(day), input_above: 0 }))!.input;
    assertEquals([await inputAt("2025-06-09T23:59Z"), await inputAt("2025-06-10")], [10, 2]);
  });

  it("are unknown for a model or a tier that nobody lists", async () => {
    for (const model of ["qwen3", "gpt-7", "gpt-6.2-sol-pro", "constructor", ""]) assertEquals(await cost(model), null);
    assertEquals([await cost("gpt-6.2-sol", 80_000, "flex"), await cost("gpt-5-pro", 80_000, "priority")], [
      null,
      null,
    ]);
  });

  it("have a table only of models that the package lacks", () => {
    assertEquals(Object.keys(NEWER_MODELS).filter((model) => calcPrice({}, model, { providerId: "openai" })), []);
  });

  it("are kept in a file that may be damaged", async () => {
    await using sandbox = createSandbox();
    const path = join(sandbox.home, "prices.json");
    const remembered = () => cost("gpt-5.5", 80_000, null, new Prices({}, new PriceList(path)));
    assertEquals(await remembered(), 0.265);
    sandbox.write("prices.json", sandbox.read("prices.json").replace('"base":30', '"base":40'));
    assertEquals(await remembered(), 0.285);
    sandbox.write("prices.json", '{"version":');
    assertEquals(await remembered(), 0.265);
  });

  it("of the user's own win, also for earlier requests, and an unknown cost is never 0", async () => {
    await using sandbox = createSandbox();
    writeLedger(sandbox.ledger, ["qwen3", "free", "gpt-5.5-2026-04-23"].map((model) => record(time, { model })));
    const costs = async () =>
      JSON.parse((await sandbox.cli(["usage", "--by", "model", "--json"])).stdout).rows
        .map(({ model, cost_usd, cost_unknown }: Record<string, unknown>) => [model, cost_usd, cost_unknown]).sort();
    assertEquals(await costs(), [["free", null, 1], ["gpt-5.5-2026-04-23", 0.016625, 0], ["qwen3", null, 1]]);
    assertStringIncludes((await sandbox.cli(["usage"])).stdout, "No price is known for 2 requests");
    sandbox.write(
      ".thinkthrough/config.toml",
      `[prices]
      Qwen3 = { input = 1, output = 2 }
      free = { input = 0, output = 0 }
      "gpt-5.5" = { input = 4, output = 20, cache_read = 0.4 }`,
    );
    assertEquals(await costs(), [["free", 0, 0], ["gpt-5.5-2026-04-23", 0.0113, 0], ["qwen3", 0.002, 0]]);
  });
});
