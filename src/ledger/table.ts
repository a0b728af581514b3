import { alignColumns, printable, withCommas } from "../util/text.ts";
import { cacheHitRate, type Report, type Sums, wholeInput } from "./report.ts";

const HEADINGS = ["Requests", "Input", "Cache hits", "Output", "Thinking", "Visible", "No thinking count", "No usage"];

/** A sum to which no request contributed is unknown, and shows as a dash. */
function cells(sums: Sums): string[] {
  const known = (count: number, unreported: number): string => unreported < sums.requests ? withCommas(count) : "–";
  const rate = cacheHitRate(sums);
  return [
    withCommas(sums.requests),
    known(wholeInput(sums), sums.usage_unreported),
    rate === null ? "–" : `${(rate * 100).toFixed(1)}%`,
    known(sums.output_tokens, sums.usage_unreported),
    known(sums.thinking_tokens, sums.thinking_unreported),
    known(sums.visible_tokens, sums.thinking_unreported),
    withCommas(sums.thinking_unreported),
    withCommas(sums.usage_unreported),
  ];
}

/** The report for people to read: headings, a row for each key, and the total. */
export function toCells({ rows, total }: Report, keyHeading: string): string[][] {
  return [
    [keyHeading, ...HEADINGS],
    ...rows.map((row) => [printable(row.key), ...cells(row)]),
    ["Total", ...cells(total)],
  ];
}

export function toTable(report: Report, by: string): string {
  return alignColumns(toCells(report, by[0].toUpperCase() + by.slice(1)));
}
