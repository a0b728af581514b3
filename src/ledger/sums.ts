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
const [COST, MISSED_COST, UNPRICED] = [0, 1, 2].map((n) => FIELDS.length + n);

/** Sums while they are being added up: the counts in their order, and then the costs. As a list, that is quick. */
export type Tally = number[];

export function emptyTally(): Tally {
  return Array(UNPRICED + 1).fill(0);
}

function toCounts(values: Tally): Counts {
  const counts = {} as Counts;
  FIELDS.forEach((field, n) => counts[field] = values[n]);
  return counts;
}

/** The tally of a summary whose values begin with those of {@linkcode COUNTS}. */
export function toTally(values: unknown[], rates: Rates | null): Tally {
  const tally = FIELDS.map((_, n) => (values[n] ?? 0) as number);
  const counts = toCounts(tally);
  if (rates) tally.push(costOf(counts, rates), costOfMiss(counts.missed_tokens, counts, rates), 0);
  else tally.push(0, 0, counts.requests);
  return tally;
}

export function addTally(sum: Tally, more: Tally): Tally {
  for (let n = 0; n < sum.length; n++) sum[n] += more[n];
  return sum;
}

export function toSums(tally: Tally): Sums {
  const counts = toCounts(tally);
  const dollars = (n: number): number | null => tally[UNPRICED] < counts.requests ? roundDollars(tally[n]) : null;
  return Object.assign(counts, {
    cost_usd: dollars(COST),
    cost_unknown: tally[UNPRICED],
    missed_usd: dollars(MISSED_COST),
  });
}
