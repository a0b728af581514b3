import { readFileSync, writeFileSync } from "node:fs";
import * as v from "valibot";
import { VERSION } from "../util/version.ts";

const price = v.union([
  v.number(),
  v.object({ base: v.number(), tiers: v.array(v.object({ start: v.number(), price: v.number() })) }),
]);

const listing = v.object({
  input_mtok: v.optional(price),
  output_mtok: v.optional(price),
  cache_read_mtok: v.optional(price),
  cache_write_mtok: v.optional(price),
  cache_write_1h_mtok: v.optional(price),
  web_searches_kcount: v.optional(price),
});

const saved = v.object({ version: v.literal(VERSION), listings: v.record(v.string(), v.nullable(listing)) });

export type ListedPrice = v.InferOutput<typeof price>;

/** A model's prices as the package lists them. */
export type Listing = v.InferOutput<typeof listing>;

export const DAY_MS = 86_400_000;

async function lookUp(model: string, tier: string, day: number): Promise<Listing | null> {
  const { calcPrice } = await import("@pydantic/genai-prices");
  const options = {
    providerId: model.startsWith("claude") ? "anthropic" : "openai",
    timestamp: new Date(day * DAY_MS),
  };
  const find = (service_tier: string): Listing | null =>
    calcPrice({}, model, { ...options, priceContext: { service_tier } })?.model_price ?? null;
  const found = find(tier);
  // For a tier whose prices it does not know, the package gives the standard ones.
  return tier !== "default" && JSON.stringify(found) === JSON.stringify(find("default")) ? null : found;
}

/**
 * The prices in @pydantic/genai-prices. Loading it takes longer than a status line may, so with a path, the answers
 * are kept in that file.
 */
export class PriceList {
  #listings = new Map<string, Listing | null>();

  constructor(private path?: string) {
    try {
      if (path) {
        this.#listings = new Map(Object.entries(v.parse(saved, JSON.parse(readFileSync(path, "utf8"))).listings));
      }
    } catch {
      // The file only saves time.
    }
  }

  /** `day` counts days since the epoch, because prices change. Gives `null` for a model or tier that is not listed. */
  async find(model: string, tier: string, day: number): Promise<Listing | null> {
    const key = `${day} ${tier} ${model}`;
    if (!this.#listings.has(key)) {
      this.#listings.set(key, await lookUp(model, tier, day));
      this.#save();
    }
    return this.#listings.get(key)!;
  }

  #save(): void {
    if (!this.path) return;
    const listings = Object.fromEntries([...this.#listings].slice(-500));
    try {
      writeFileSync(this.path, JSON.stringify({ version: VERSION, listings }));
    } catch {
      // As above.
    }
  }
}
