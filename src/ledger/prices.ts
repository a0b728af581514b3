import type { TokenCounts } from "../translate/usage.ts";
import { wholeInput } from "../server/usage_record.ts";
import { DAY_MS, type ListedPrice, type Listing, PriceList } from "./price_list.ts";
import { DOLLARS_A_SEARCH, LONG_CONTEXT, NEWER_MODELS, TIER_FACTORS, type TokenPrices } from "./price_table.ts";
import { PRICE_STEPS } from "./summaries.ts";

/** Dollars for a million tokens of each kind, and for one search. */
export interface Rates extends Required<TokenPrices> {
  search: number;
  /** For what is written to the cache for an hour, where that costs more. */
  cache_write_1h?: number;
}

/** What decides the rates of a request, or of several that are alike. */
export interface Terms {
  model: string;
  service_tier: string | null;
  time: number;
  /** The highest of {@linkcode PRICE_STEPS} that the input is above, or 0. `null` if the usage is unknown. */
  input_above: number | null;
}

export type Billed = TokenCounts & { web_searches: number | null; cache_write_1h_tokens?: number | null };

/** The names that upstreams have for the tier with no surcharge or discount. */
const STANDARD_TIER = /^(default|standard|auto|)$/;

/** A model's name with no provider before it and no date after it. */
function plainName(model: string): string {
  return model.toLowerCase().replace(/^(openai|anthropic)\//, "").replace(/-(\d{4}-\d\d-\d\d|\d{8})$/, "");
}

/** Input that has no price of its own costs as much as fresh input. */
function toRates({ input, output, cache_read, cache_write }: TokenPrices, search = DOLLARS_A_SEARCH): Rates {
  return { input, output, cache_read: cache_read ?? input, cache_write: cache_write ?? input, search };
}

function fromTable(prices: Required<TokenPrices>, tier: string, inputAbove: number): Rates | null {
  const factor = TIER_FACTORS.get(tier);
  if (!factor) return null;
  const long = inputAbove >= LONG_CONTEXT.above ? LONG_CONTEXT : { input: 1, output: 1 };
  return toRates({
    input: prices.input * factor * long.input,
    cache_read: prices.cache_read * factor * long.input,
    cache_write: prices.cache_write * factor * long.input,
    output: prices.output * factor * long.output,
  });
}

/** NaN if the price changes at a size that lies between two steps, so that the ledger cannot tell which applies. */
function atSize(listed: ListedPrice | undefined, inputAbove: number): number | undefined {
  if (typeof listed !== "object") return listed;
  const nextStep = PRICE_STEPS.findLast((step) => step > inputAbove) ?? Infinity;
  if (listed.tiers.some(({ start }) => start > inputAbove && start < nextStep)) return NaN;
  return listed.tiers.findLast(({ start }) => start <= inputAbove)?.price ?? listed.base;
}

function fromListing(listing: Listing, inputAbove: number): Rates | null {
  const rates = toRates({
    input: atSize(listing.input_mtok, inputAbove) ?? NaN,
    output: atSize(listing.output_mtok, inputAbove) ?? NaN,
    cache_read: atSize(listing.cache_read_mtok, inputAbove),
    cache_write: atSize(listing.cache_write_mtok, inputAbove),
  }, (atSize(listing.web_searches_kcount, inputAbove) ?? DOLLARS_A_SEARCH * 1000) / 1000);
  rates.cache_write_1h = atSize(listing.cache_write_1h_mtok, inputAbove);
  return Object.values(rates).some(Number.isNaN) ? null : rates;
}

/** The step of a single request, as a summary has it. */
export function inputAbove(usage: TokenCounts): number | null {
  if (usage.input_tokens === null || usage.output_tokens === null) return null;
  return PRICE_STEPS.find((step) => wholeInput(usage) > step) ?? 0;
}

/** What a written token has cost on average. */
function writeRate(
  { cache_creation_input_tokens: written, cache_write_1h_tokens: forAnHour }: Billed,
  rates: Rates,
): number {
  const { cache_write, cache_write_1h = cache_write } = rates;
  return written && forAnHour ? cache_write + (cache_write_1h - cache_write) * forAnHour / written : cache_write;
}

export function costOf(billed: Billed, rates: Rates): number {
  const tokens = (billed.input_tokens ?? 0) * rates.input + (billed.output_tokens ?? 0) * rates.output +
    (billed.cache_read_input_tokens ?? 0) * rates.cache_read +
    (billed.cache_creation_input_tokens ?? 0) * writeRate(billed, rates);
  return tokens / 1e6 + (billed.web_searches ?? 0) * rates.search;
}

/** How much more missed tokens cost than if they had been read. They were written anew if anything was. */
export function costOfMiss(tokens: number, billed: Billed, rates: Rates): number {
  const written = Math.min(tokens, billed.cache_creation_input_tokens ?? 0);
  return (written * writeRate(billed, rates) + (tokens - written) * rates.input - tokens * rates.cache_read) / 1e6;
}

/** Without the noise of binary fractions. */
export function roundDollars(dollars: number): number {
  return Math.round(dollars * 1e9) / 1e9;
}

/** API prices: the user's own, or else those of the table of newer models, or else the package's. */
export class Prices {
  #own: Map<string, TokenPrices>;
  #known = new Map<string, Promise<Rates | null>>();

  constructor(own: Record<string, TokenPrices> = {}, private list = new PriceList()) {
    this.#own = new Map(Object.entries(own).map(([model, prices]) => [model.trim().toLowerCase(), prices]));
  }

  /** Gives `null` if the price or the usage is unknown. */
  async ratesFor({ model, service_tier, time, input_above }: Terms): Promise<Rates | null> {
    if (input_above === null) return null;
    const day = Math.floor(time / DAY_MS);
    const key = `${day} ${input_above} ${service_tier} ${model}`;
    if (!this.#known.has(key)) this.#known.set(key, this.#find(model, service_tier ?? "", day, input_above));
    return await this.#known.get(key)!;
  }

  async #find(model: string, serviceTier: string, day: number, inputAbove: number): Promise<Rates | null> {
    const [exact, plain] = [model.toLowerCase(), plainName(model)];
    const own = this.#own.get(exact) ?? this.#own.get(plain);
    if (own) return toRates(own);
    const tier = STANDARD_TIER.test(serviceTier) ? "default" : serviceTier;
    if (Object.hasOwn(NEWER_MODELS, plain)) return fromTable(NEWER_MODELS[plain], tier, inputAbove);
    const listing = await this.list.find(exact, tier, day) ?? await this.list.find(plain, tier, day);
    return listing && fromListing(listing, inputAbove);
  }
}
