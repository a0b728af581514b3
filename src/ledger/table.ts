import { wholeInput } from "../server/usage_record.ts";
import { alignColumns, printable, withCommas } from "../util/text.ts";
import { MISS_CAUSES, type MissCause } from "./cache_miss.ts";
import { cacheHitRate } from "./counts.ts";
import type { Grouping, Report, Row } from "./report.ts";
import type { Sums } from "./sums.ts";
import * as say from "./wording.ts";

/** A column of a table for people. Figures stand to the right, and words to the left. */
export interface Column<T> {
  heading: string;
  cell(row: T): string;
  isWords?: boolean;
}

/** Names come from clients and upstreams, so every cell is made printable. */
export function toCells<T>(columns: Column<T>[], row: T): string[] {
  return columns.map(({ cell }) => printable(cell(row)));
}

export function toText<T>(columns: Column<T>[], rows: T[]): string {
  const cells = [columns.map(({ heading }) => heading), ...rows.map((row) => toCells(columns, row))];
  return alignColumns(cells, columns.map(({ isWords }) => isWords === true));
}

/** A row of a report, or its total. */
export type Line = Row & { isTotal?: boolean };

const KEY_HEADINGS: Partial<Record<Grouping, string>> = { miss: "Why the cache missed", effort: "Model and effort" };

const KEY_NAMES: Partial<Record<Grouping, (key: string | null) => string>> = {
  hour: (key) => key!.replace("T", " "),
  project: (key) => key === null ? "(none)" : say.shortPath(key),
  conversation: (key) => say.shortId(key!),
  agent: (key) => key ?? "(no subagent)",
  purpose: say.purposeName,
  miss: (key) => MISS_CAUSES[key as MissCause],
};

function figure(heading: string, cell: (sums: Sums) => string): Column<Line> {
  return { heading, cell: ({ sums }) => cell(sums) };
}

/** A sum to which no request contributed is unknown. */
function tokens(heading: string, count: (sums: Sums) => number, unreported: keyof Sums): Column<Line> {
  return figure(heading, (sums) => sums[unreported]! < sums.requests ? withCommas(count(sums)) : say.UNKNOWN);
}

const ABOUT: Column<Line>[] = [
  { heading: "Started", isWords: true, cell: ({ about }) => about ? say.dayAndTime(about.first_time) : "" },
  { heading: "Length", cell: ({ about }) => about ? say.duration(about.last_time - about.first_time) : "" },
  { heading: "Project", isWords: true, cell: ({ about }) => about?.project ? say.shortPath(about.project) : "" },
];

export function reportColumns({ by, total }: Report): Column<Line>[] {
  const key: Column<Line> = {
    heading: KEY_HEADINGS[by] ?? by[0].toUpperCase() + by.slice(1),
    isWords: true,
    cell: ({ key, isTotal }) => isTotal ? "Total" : KEY_NAMES[by]?.(key) ?? key ?? "(unknown)",
  };
  const requests = figure("Requests", (sums) => withCommas(sums.requests));
  if (by === "error") return [key, requests];
  if (by === "miss") {
    const missed = figure("Missed tokens", (sums) => withCommas(sums.missed_tokens));
    return [key, requests, missed, figure("Added cost", (sums) => say.cost({ ...sums, cost_usd: sums.missed_usd }))];
  }
  return [
    key,
    ...by === "conversation" || by === "agent" ? ABOUT : [],
    requests,
    tokens("Input", wholeInput, "usage_unreported"),
    figure("Of all", (sums) => say.percent(wholeInput(sums) > 0 ? wholeInput(sums) / wholeInput(total) : null)),
    figure("Cached", (sums) => say.percent(cacheHitRate(sums), 1)),
    tokens("Output", (sums) => sums.output_tokens, "usage_unreported"),
    tokens("Thinking", (sums) => sums.thinking_tokens, "thinking_unreported"),
    figure("Cost", say.cost),
  ];
}

export function withTotal({ rows, total }: Report): Line[] {
  return [...rows, { key: null, sums: total, isTotal: true }];
}

/** What a reader must know of these sums: what they leave out, and what their cost means. */
export function toNotes(total: Sums): string[] {
  const { requests, plan_requests, usage_unreported, thinking_unreported, cost_unknown } = total;
  const some = (count: number): string => say.plural(count, "request");
  const [unpriced, unsplit] = [cost_unknown - usage_unreported, thinking_unreported - usage_unreported];
  const onPlan = plan_requests === requests ? "on a plan" : `for ${some(plan_requests)} on a plan`;
  return [
    plan_requests > 0 && `The cost is what the API would have cost: nothing is billed ${onPlan}.`,
    unpriced > 0 && `No price is known for ${some(unpriced)}. Add [prices."<model>"] to config.toml.`,
    usage_unreported > 0 && `No usage was reported for ${some(usage_unreported)}.`,
    unsplit > 0 && `No thinking count was reported for ${say.plural(unsplit, usage_unreported ? "other" : "request")}.`,
  ].filter((note) => note !== false);
}

export function toTable(report: Report): string {
  const notes = report.by === "error" ? [] : toNotes(report.total);
  return [toText(reportColumns(report), withTotal(report)), notes.join("\n")].filter(Boolean).join("\n\n");
}
