// The parts of which the pages are made.

import { wholeInput } from "../../server/usage_record.ts";
import { printable, withCommas } from "../../util/text.ts";
import { cacheHitRate, thinkingShare } from "../counts.ts";
import type { Outlook } from "../quota.ts";
import type { Sums } from "../sums.ts";
import { type Column, toCells, toNotes } from "../table.ts";
import * as say from "../wording.ts";
import { type Child, type Element, element } from "./dom.ts";

export interface TableOptions<T> {
  /** The addresses to which a row's cells lead, by their headings. */
  links?(row: T): Record<string, string | undefined>;
  /** How much of its first cell a row's bar fills, from 0 to 1. */
  share?(row: T): number;
  rowClass?(row: T): string | false;
}

/** The columns that a narrow screen does without. */
const MINOR = /^(Of all|Cached|Length|Started|Missed tokens|95% within)$/;

function classesOf<T>({ heading, isWords }: Column<T>): string {
  return (isWords ? ".words" : "") + (MINOR.test(heading) ? ".minor" : "");
}

export function note(text: string): Element {
  return element("p.note", [printable(text)]);
}

export function card(title: string, children: Child[], isWide = false): Element {
  return element(isWide ? "section.card.wide" : "section.card", [element("h2", [title]), ...children]);
}

function toRow<T>(columns: Column<T>[], row: T, { links, share, rowClass }: TableOptions<T>): Element {
  const addresses = links?.(row) ?? {};
  const cells = toCells(columns, row).map((text, n) => {
    const { heading, isWords } = columns[n];
    const href = addresses[heading];
    const content = [href ? element("a", [text], { href }) : text];
    const cell = `td${classesOf(columns[n])}`;
    if (n > 0 || !share) return element(cell, content, isWords ? { title: text } : {});
    return element(`${cell}.share`, content, { title: text, style: `--share:${say.percent(share(row), 1)}` });
  });
  return element(["tr", rowClass?.(row)].filter(Boolean).join("."), cells);
}

export function table<T>(columns: Column<T>[], rows: T[], options: TableOptions<T> = {}): Element {
  const headings = element(
    "tr",
    columns.map((column) => element(`th${classesOf(column)}`, [column.heading])),
  );
  return element("div.scroll", [element("table", [headings, ...rows.map((row) => toRow(columns, row, options))])]);
}

function tile(label: string, figure: string, detail: string): Element {
  return element("div", [note(label), element("p.figure", [figure]), note(detail)]);
}

export function totalsCard(total: Sums): Element {
  const hasUsage = total.usage_unreported < total.requests;
  const tokens = (count: number): string => hasUsage ? say.roughly(count) : say.UNKNOWN;
  const missed = `${say.roughly(total.missed_tokens)} tokens, ${say.dollars(total.missed_usd)}`;
  const tiles = element("div.tiles", [
    tile("Cost", say.cost(total), say.isAllOnPlan(total) ? "what the API would have cost" : "at API prices"),
    tile("Requests", withCommas(total.requests), `${withCommas(total.plan_requests)} on a plan`),
    tile("Input", tokens(wholeInput(total)), `${say.percent(cacheHitRate(total), 1)} from the cache`),
    tile("Output", tokens(total.output_tokens), `${say.percent(thinkingShare(total))} thinking`),
    tile("Cache misses", withCommas(total.cache_misses), missed),
  ]);
  const gaps = toNotes({ ...total, plan_requests: 0 }).join(" ");
  return element("section.card.wide", [tiles, gaps && note(gaps)]);
}

function toWindow(outlook: Outlook, now: number): Element {
  const used = Math.min(outlook.used_percent ?? 0, 100);
  const tone = used >= 90 ? ".bad" : outlook.runs_out_at !== null || used >= 75 ? ".warn" : "";
  const name = `${outlook.window === "5h" ? "5 hours" : "Week"} · ${printable(outlook.upstream)}`;
  return element(`div.window${tone}`, [
    element("p", [element("span", [name]), element("strong", [say.quotaUsed(outlook)])]),
    element("div.meter", [element("div", [], { style: `width:${used}%` })]),
    note(say.quotaOutlook(outlook, now).join(" · ")),
  ]);
}

export function quotaCard(outlooks: Outlook[], now: number): Element {
  return card("Quota", outlooks.length > 0 ? outlooks.map((each) => toWindow(each, now)) : [note(say.NO_QUOTA)]);
}
