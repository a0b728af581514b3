import { costOf, inputAbove, type Prices } from "../ledger/prices.ts";
import { PLAN_ROUTES } from "../ledger/sums.ts";
import * as say from "../ledger/wording.ts";
import type { UsageRecord } from "../server/usage_record.ts";
import { TOKEN_FIELDS, type TokenCounts } from "../translate/usage.ts";
import { printable, withCommas } from "../util/text.ts";
import { readPrices } from "./ledger_access.ts";

function count(records: UsageRecord[], test: (record: UsageRecord) => unknown): number {
  return records.filter(test).length;
}

function describeDropped(records: UsageRecord[]): string {
  const dropped = new Map<string, number>();
  for (const [reason, items] of records.flatMap(({ droppedReasoning }) => Object.entries(droppedReasoning))) {
    dropped.set(reason, (dropped.get(reason) ?? 0) + items);
  }
  return dropped.size > 0 ? `reasoning dropped: ${say.describeDropped(Object.fromEntries(dropped))}` : "";
}

/** For each upstream, how far each window was used at the first request and at the last. */
function describeQuotas(records: UsageRecord[]): string[] {
  const reported = records.filter(({ quota }) => quota).sort((a, b) => a.time - b.time);
  return Array.from(Map.groupBy(reported, ({ upstream }) => upstream), ([upstream, all]) => {
    const windows = (["5h", "7d"] as const).flatMap((window) => {
      const readings = all.flatMap(({ quota }) => quota![window] ?? []);
      if (readings.length === 0) return [];
      const used = new Set([readings[0], readings.at(-1)!].map(({ usedPercent }) => `${Math.round(usedPercent)}%`));
      const resetsAt = (readings.at(-1)!.resetsAt ?? 0) * 1000;
      const reset = resetsAt > Date.now() ? ` (resets ${say.when(resetsAt, Date.now())})` : "";
      return `${window} ${[...used].join(" → ")} used${reset}`;
    });
    return `quota on ${upstream}: ${windows.join(", ")}`;
  });
}

async function describeCost(records: UsageRecord[], prices: Prices): Promise<string> {
  const costs: number[] = [];
  for (const { model, serviceTier, time, usage, webSearches, hourCacheWrites } of records) {
    const rates = await prices.ratesFor({ model, service_tier: serviceTier, time, input_above: inputAbove(usage) });
    if (rates) {
      costs.push(costOf({ ...usage, web_searches: webSearches, cache_write_1h_tokens: hourCacheWrites }, rates));
    }
  }
  return say.costInWords({
    cost_usd: costs.length > 0 ? costs.reduce((sum, cost) => sum + cost) : null,
    requests: records.length,
    cost_unknown: records.length - costs.length,
    usage_unreported: count(records, ({ usage }) => usage.output_tokens === null),
    plan_requests: count(records, ({ route }) => PLAN_ROUTES.includes(route)),
  });
}

/** A count that no request reported is left out or called unknown, and never given as 0. */
function describeTokens(records: UsageRecord[]): string {
  const requests = say.plural(records.length, "request");
  const missing = (field: keyof TokenCounts): number => count(records, ({ usage }) => usage[field] === null);
  if (missing("output_tokens") === records.length) return `${requests}, with no usage reported`;
  const sums = TOKEN_FIELDS.filter(([field]) => missing(field) < records.length).map(([field, label]) => {
    const sum = withCommas(records.reduce((sum, { usage }) => sum + (usage[field] ?? 0), 0));
    return field === "thinking_tokens" ? `of which ${sum} thinking` : `${sum} ${label.replace("_", " ")}`;
  });
  const unknown = missing("thinking_tokens");
  const gap = unknown === records.length ? ", thinking unknown" : ` (${unknown} reported no thinking count)`;
  return [requests, ...sums].join(", ") + (unknown > 0 ? gap : "");
}

/** The lines to print after a run that made these requests. It needs no ledger. */
export async function summarizeRun(records: UsageRecord[], prices?: Prices): Promise<string[]> {
  if (records.length === 0) return [];
  // config.toml may have been broken during the run, which must not cost it its exit code.
  const cost = await Promise.try(() => describeCost(records, prices ?? readPrices({ remembers: true })))
    .catch((error: Error) => `cost unknown: ${error.message}`);
  return [describeDropped(records), ...describeQuotas(records), cost, describeTokens(records)]
    .filter(Boolean).map((line) => `thinkthrough: ${printable(line)}`);
}
