import { ROUTES } from "../models/routes.ts";
import { costOf, costOfMiss, type Rates, roundDollars } from "./prices.ts";
import { SUMS } from "./summaries.ts";

export const PLAN_ROUTES = Object.entries(ROUTES).filter(([, { isPlan }]) => isPlan).map(([name]) => name);

/** What a summary counts, in SQL. */
export const COUNTS = {
  ...Object.fromEntries(Object.keys(SUMS).map((name) => [name, name])) as typeof SUMS,
  cache_misses: "iif(miss_cause IS NULL, 0, requests)",
  /** Requests that a ChatGPT plan paid for. */
  plan_requests: `iif(route IN (${PLAN_ROUTES.map((name) => `'${name}'`)}), requests, 0)`,
};

type Counts = Record<keyof typeof COUNTS, number>;

export interface Sums extends Counts {
  /** At API prices, over the requests whose cost is known. `null` if there is no such request. */
  cost_usd: number | null;
  /** Requests with no price or no usage. */
  cost_unknown: number;
  /** The part of `cost_usd` that cache misses added. */
  missed_usd: number | null;
}

const FIELDS = Object.keys(COUNTS) as (keyof Counts)[];
/** The place of each count in a tally. */
const AT = Object.fromEntries(FIELDS.map((field, n) => [field, n])) as Counts;
const [COST, MISSED_COST, UNPRICED] = [0, 1, 2].map((n) => FIELDS.length + n);

/** Sums while they are being added up: the counts in their order, and then the costs. As a list, that is quick. */
export type Tally = number[];

export function emptyTally(): Tally {
  return Array(UNPRICED + 1).fill(0);
}

/** Puts into `tally` that of a summary whose values begin with those of {@linkcode COUNTS}. */
export function fillTally(tally: Tally, values: unknown[], rates: Rates | null): void {
  for (let n = 0; n < FIELDS.length; n++) tally[n] = (values[n] ?? 0) as number;
  const billed = {
    input_tokens: tally[AT.input_tokens],
    cache_read_input_tokens: tally[AT.cache_read_input_tokens],
    cache_creation_input_tokens: tally[AT.cache_creation_input_tokens],
    output_tokens: tally[AT.output_tokens],
    thinking_tokens: tally[AT.thinking_tokens],
    web_searches: tally[AT.web_searches],
    cache_write_1h_tokens: tally[AT.cache_write_1h_tokens],
  };
  tally[COST] = rates ? costOf(billed, rates) : 0;
  tally[MISSED_COST] = rates ? costOfMiss(tally[AT.missed_tokens], billed, rates) : 0;
  tally[UNPRICED] = rates ? 0 : tally[AT.requests];
}

export function addTally(sum: Tally, more: Tally): Tally {
  for (let n = 0; n < sum.length; n++) sum[n] += more[n];
  return sum;
}

export function toSums(tally: Tally): Sums {
  const counts = {} as Counts;
  for (const field of FIELDS) counts[field] = tally[AT[field]];
  const dollars = (n: number): number | null => tally[UNPRICED] < counts.requests ? roundDollars(tally[n]) : null;
  return Object.assign(counts, {
    cost_usd: dollars(COST),
    cost_unknown: tally[UNPRICED],
    missed_usd: dollars(MISSED_COST),
  });
}
