import type { LedgerReader } from "./reader.ts";
import { type EndedRequest, selectRequests } from "./requests.ts";
import type { Selection } from "./selection.ts";

/** Quantiles cannot be summed, so they are taken over no more than this many of the latest requests. */
export const LATENCY_SAMPLE = 5000;

/** In milliseconds. `null` if no request has such a time. */
export interface Quantiles {
  median: number | null;
  p95: number | null;
}

export interface Latency {
  model: string;
  firstToken: Quantiles;
  wholeReply: Quantiles;
}

type Timed = Pick<EndedRequest, "model" | "outcome" | "first_token_ms" | "duration_ms">;

function toQuantiles(times: (number | null)[]): Quantiles {
  const sorted = times.filter((time) => time !== null).sort((a, b) => a - b);
  const at = (share: number): number | null => sorted[Math.ceil(sorted.length * share) - 1] ?? null;
  return { median: at(0.5), p95: at(0.95) };
}

/** How long completed requests took, for each model. The most used one comes first. */
export function readLatencies(ledger: LedgerReader, selection: Selection): Latency[] {
  const columns = "model, outcome, first_token_ms, duration_ms";
  const completed = selectRequests<Timed>(ledger, columns, { ...selection, limit: LATENCY_SAMPLE })
    .filter(({ outcome }) => outcome === "completed");
  return [...Map.groupBy(completed, ({ model }) => model)].sort((a, b) => b[1].length - a[1].length)
    .map(([model, requests]) => ({
      model,
      firstToken: toQuantiles(requests.map(({ first_token_ms }) => first_token_ms)),
      wholeReply: toQuantiles(requests.map(({ duration_ms }) => duration_ms)),
    }));
}
