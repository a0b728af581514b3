// What the dashboard and `usage --html` both show.

import { wholeInput } from "../../server/usage_record.ts";
import { withCommas } from "../../util/text.ts";
import { thinkingShare } from "../counts.ts";
import { type Latency, LATENCY_SAMPLE, readLatencies } from "../latency.ts";
import { DAY_MS } from "../price_list.ts";
import { readOutlooks } from "../quota.ts";
import type { LedgerReader } from "../reader.ts";
import { type Grouping, readReports, type Report } from "../report.ts";
import type { Sums } from "../sums.ts";
import { type AnyRequest, hasEnded, pick, REQUEST_COLUMNS, RUNNING_COLUMNS } from "../request_table.ts";
import { readRequests, readRunning } from "../requests.ts";
import { readSpan, type Selection } from "../selection.ts";
import { type Column, type Line, reportColumns, withTotal } from "../table.ts";
import * as say from "../wording.ts";
import { card, note, quotaCard, table, type TableOptions, totalsCard } from "./cards.ts";
import { chartOfTurns, chartsOverTime } from "./charts.ts";
import type { Element } from "./dom.ts";

/** Gives the address of the page that is narrowed to one thing. A static page has no other to lead to. */
export type Linker = (by: "project" | "conversation" | "model", key: string) => string | undefined;

export interface View {
  ledger: LedgerReader;
  selection: Selection;
  link: Linker;
}

const TOP_ROWS = 8;
const LATEST_REQUESTS = 12;
const MOST_TURNS = 1000;
const MOST_RUNNING = 50;

/** Up to this length, a period is shown by the hour. */
const SHORT_PERIOD_MS = 2 * DAY_MS;

const ROUGH_INPUT: Column<Line> = {
  heading: "Input",
  cell: ({ sums }) => sums.usage_unreported < sums.requests ? say.roughly(wholeInput(sums)) : say.UNKNOWN,
};
const THINKING_SHARE: Column<Line> = { heading: "Thinking", cell: ({ sums }) => say.percent(thinkingShare(sums)) };

const LATENCY_COLUMNS: Column<Latency>[] = [
  { heading: "Model", isWords: true, cell: ({ model }) => model },
  ...([["First token", "firstToken"], ["Whole reply", "wholeReply"]] as const).flatMap(([heading, field]) =>
    (["median", "p95"] as const).map((quantile) => ({
      heading: quantile === "median" ? heading : "95% within",
      cell: (latency: Latency) =>
        latency[field][quantile] === null ? say.UNKNOWN : say.duration(latency[field][quantile]),
    }))
  ),
];

function requestOptions(link: Linker): TableOptions<AnyRequest> {
  return {
    links: ({ conversation_id }) => ({ Conversation: link("conversation", conversation_id) }),
    rowClass: (row) =>
      hasEnded(row) && (row.miss_cause ? "missed" : /failed|interrupted/.test(row.outcome) && "failed"),
  };
}

/** What a row's bar stands for. */
function weigher({ by, total }: Report): (sums: Sums) => number {
  if (by === "miss") return (sums) => sums.missed_tokens;
  if (by === "error") return (sums) => sums.requests;
  return total.cost_usd ? (sums) => sums.cost_usd ?? 0 : wholeInput;
}

/** A report's largest rows. With `headings`, it has those of its columns beside the key. */
function topTable(report: Report, link: Linker, headings?: string[]): Element[] {
  const { by, rows, total } = report;
  const all = reportColumns(report);
  const columns = headings ? [all[0], ...pick([ROUGH_INPUT, THINKING_SHARE, ...all], ...headings)] : all;
  const weigh = weigher(report);
  const isLinked = by === "project" || by === "conversation";
  const shown = rows.slice(0, by === "miss" ? Infinity : TOP_ROWS);
  const options: TableOptions<Line> = {
    share: ({ sums }) => weigh(sums) / weigh(total) || 0,
    links: ({ key }) => ({ [all[0].heading]: isLinked && key !== null ? link(by, key) : undefined }),
  };
  const more = rows.length - shown.length;
  return [table(columns, shown, options), ...more > 0 ? [note(`and ${withCommas(more)} more`)] : []];
}

const BRIEF = ["Requests", "Input", "Of all", "Cached", "Cost"];

function missCard(report: Report, link: Linker): Element {
  return card("Cache misses", report.rows.length > 0 ? topTable(report, link) : [note("None is recorded.")]);
}

/** What is left, and what is running. */
export function viewNow({ ledger, selection, link }: View): Element[] {
  const now = Date.now();
  const running = readRunning(ledger, { ...selection, since: undefined });
  const list = running.length > 0
    ? table(RUNNING_COLUMNS, running.slice(0, MOST_RUNNING), requestOptions(link))
    : note(say.NOTHING_RUNS);
  const title = running.length > 1 ? `Running now: ${running.length}` : "Running now";
  return [quotaCard(readOutlooks(ledger, now), now), card(title, [list])];
}

async function viewConversation({ ledger, selection, link }: View): Promise<Element[]> {
  const { purpose, miss } = await readReports(ledger, ["purpose", "miss"], selection);
  const requests = await readRequests(ledger, { ...selection, limit: MOST_TURNS });
  const turn: Column<AnyRequest> = { heading: "Turn", cell: (row) => String(numbers.get(row)) };
  const numbers = new Map<AnyRequest, number>(requests.map((request, n) => [request, n + 1]));
  const columns = [turn, ...REQUEST_COLUMNS.filter(({ heading }) => !/Conversation|Project/.test(heading))];
  return [
    totalsCard(purpose.total),
    chartOfTurns(requests),
    card("What it went on", topTable(purpose, link, BRIEF)),
    missCard(miss, link),
    card("Turns", [
      requests.length < purpose.total.requests && note(`These are the latest ${withCommas(MOST_TURNS)}.`),
      table(columns, requests, requestOptions(link)),
    ], true),
  ];
}

async function viewOverview(
  { ledger, selection, link }: View,
  period: Grouping,
  listsAll: boolean,
): Promise<Element[]> {
  const groupings = [period, "project", "purpose", "conversation", "effort", "upstream", "miss", "error"] as const;
  const reports = await readReports(ledger, groupings, selection);
  const { project, purpose, conversation, effort, upstream, miss, error, [period]: overTime } = reports;
  const latest = (await readRequests(ledger, { ...selection, limit: LATEST_REQUESTS })).reverse();
  const latencies = readLatencies(ledger, selection).slice(0, TOP_ROWS);
  const whole = table(reportColumns(overTime), withTotal(overTime), {
    rowClass: ({ isTotal }) => !!isTotal && "total",
  });
  return [
    totalsCard(overTime.total),
    ...chartsOverTime(overTime),
    card("Projects", topTable(project, link, BRIEF)),
    card("What it went on", topTable(purpose, link, BRIEF)),
    card("Conversations", topTable(conversation, link, ["Started", "Length", "Project", ...BRIEF]), true),
    card("Models", topTable(effort, link, ["Requests", "Input", "Thinking", "Cost"])),
    missCard(miss, link),
    card("Errors", error.rows.length > 0 ? topTable(error, link) : [note("Every request completed.")]),
    card("Latency", [
      table(LATENCY_COLUMNS, latencies, { links: ({ model }) => ({ Model: link("model", model) }) }),
      note(`Medians of the completed requests among the latest ${withCommas(LATENCY_SAMPLE)}.`),
    ]),
    ...upstream.rows.length > 1 ? [card("Upstreams", topTable(upstream, link, BRIEF), true)] : [],
    card("Latest requests", [table(REQUEST_COLUMNS, latest, requestOptions(link))], true),
    ...listsAll ? [card(`By ${period}`, [whole], true)] : [],
  ];
}

/** The requests that have ended: one conversation turn by turn, or else an overview. */
export async function viewPast(view: View, { listsAll = false } = {}): Promise<Element[]> {
  const span = readSpan(view.ledger, view.selection);
  if (!span) {
    return [
      card("No requests in this period", [
        note("Start thinkthrough claude or thinkthrough serve, and its requests show here."),
      ], true),
    ];
  }
  if (view.selection.conversation) return await viewConversation(view);
  return await viewOverview(view, span.last_time - span.first_time > SHORT_PERIOD_MS ? "day" : "hour", listsAll);
}
