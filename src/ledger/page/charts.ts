import * as Plot from "@observablehq/plot";
import { wholeInput } from "../../server/usage_record.ts";
import type { TokenCounts } from "../../translate/usage.ts";
import { withCommas } from "../../util/text.ts";
import { cacheHitRate } from "../counts.ts";
import type { Report, Row } from "../report.ts";
import type { Sums } from "../sums.ts";
import { describeMiss } from "../request_table.ts";
import type { EndedRequest } from "../requests.ts";
import * as say from "../wording.ts";
import { document, type Element, element } from "./dom.ts";
import { HOUR_MS } from "../local_time.ts";

type Kind<T> = [label: string, colour: string, amount: (of: T) => number | null];
type Format = Plot.ScaleOptions["tickFormat"];

const [BLUE, TEAL, GOLD, VIOLET, GREEN] = ["#4c78d8", "#3aa7a0", "#d9a526", "#9a6bdc", "#5aa653"];
const [GREY, RED] = ["#8b909a", "#e0604f"];

/** With more bars than this, a gap between them would leave little of them. */
const MOST_SPACED_BARS = 120;

const COST: Kind<Sums>[] = [
  ["Cost", BLUE, (sums) => (sums.cost_usd ?? 0) - (sums.missed_usd ?? 0)],
  ["Added by cache misses", RED, (sums) => sums.missed_usd],
];

const INPUT: Kind<TokenCounts>[] = [
  ["Cache read", TEAL, (counts) => counts.cache_read_input_tokens],
  ["Cache write", GOLD, (counts) => counts.cache_creation_input_tokens],
  ["Fresh", BLUE, (counts) => counts.input_tokens],
];

const OUTPUT: Kind<Sums>[] = [
  ["Thinking", VIOLET, (sums) => sums.thinking_tokens],
  ["Visible", GREEN, (sums) => sums.visible_tokens],
  ["Split unknown", GREY, (sums) => sums.output_tokens - sums.thinking_tokens - sums.visible_tokens],
];

/** A bar's place on the x axis, its name, and what it shows. */
interface Slot<T> {
  x1: number | Date;
  x2: number | Date;
  name: string;
  of: T;
}

function toCard(selector: string, title: string, legend: string[][], options: Plot.PlotOptions): Element {
  const swatches = legend.map(([label, colour]) => element("span.swatch", [label], { style: `--colour:${colour}` }));
  const svg = Plot.plot({
    width: 570,
    height: 190,
    marginLeft: 54,
    marginRight: 28,
    marginBottom: 28,
    ...options,
    y: { grid: true, label: null, ticks: 4, tickSize: 0, nice: true, ...options.y },
    marks: [...options.marks!, Plot.ruleY([0])],
    ariaLabel: title,
    document,
  });
  return element(selector, [
    element("div.legend", [element("h2", [title]), ...swatches]),
    element("div.scroll", [svg]),
  ]);
}

/** Stacked bars, and the legend of the kinds that occur in them. */
function toBars<T>(slots: Slot<T>[], kinds: Kind<T>[], write: (amount: number) => string): [Plot.Markish, string[][]] {
  const bars = kinds.flatMap(([label, colour, amount]) =>
    slots.filter(({ of }) => amount(of)! > 0).map(({ x1, x2, name, of }) => {
      return { x1, x2, y: amount(of), label, colour, hint: `${name}, ${label}: ${write(amount(of)!)}` };
    })
  );
  const inset = slots.length > MOST_SPACED_BARS ? 0 : 0.5;
  const channels = { x1: "x1", x2: "x2", y: "y", fill: "colour", title: "hint", insetLeft: inset, insetRight: inset };
  const legend = kinds.filter(([label]) => bars.some((bar) => bar.label === label));
  return [Plot.rectY(bars, channels), legend.map(([label, colour]) => [label, colour])];
}

/** Days and hours are already local, so they are drawn as UTC times, which shifts none of them. */
function toSlot({ key, sums }: Row, length: number): Slot<Sums> {
  const x1 = new Date(key!.includes("T") ? `${key}Z` : key!);
  return { x1, x2: new Date(Number(x1) + length), name: key!.replace("T", " "), of: sums };
}

/** The charts of a report by day or by hour that has rows. */
export function chartsOverTime({ by, rows, total }: Report): Element[] {
  const length = by === "hour" ? HOUR_MS : 24 * HOUR_MS;
  const slots = rows.map((row) => toSlot(row, length));
  const end = Number(slots.at(-1)!.x2);
  const start = Math.min(Number(slots[0].x1), end - 6 * length);
  const format = by === "hour" ? "%H:%M" : end - start > 360 * length ? "%b %Y" : "%b %-d";
  const x: Plot.ScaleOptions = { type: "utc", label: null, domain: [start, end], ticks: 5, tickFormat: format };
  const each = by === "hour" ? "an hour" : "a day";

  const stacked = (title: string, kinds: Kind<Sums>[], write: (amount: number) => string, tickFormat: Format) => {
    const [bars, legend] = toBars(slots, kinds, write);
    if (legend.length === 0) return [];
    return [toCard("section.card", `${title} ${each}`, legend, { x, y: { tickFormat }, marks: [bars] })];
  };
  const points = slots.map(({ x1, name, of }) => {
    const y = cacheHitRate(of);
    return { x: new Date(Number(x1) + length / 2), y, hint: `${name}: ${say.percent(y, 1)}` };
  });
  const marks = [
    Plot.line(points, { x: "x", y: "y", stroke: TEAL }),
    Plot.dot(points, { x: "x", y: "y", fill: TEAL, title: "hint", r: points.length > MOST_SPACED_BARS ? 1 : 2.5 }),
  ];
  const hits = { x, y: { domain: [0, 1], tickFormat: "%" }, marks };
  return [
    ...stacked("Cost", COST, say.dollars, "$,~f"),
    ...stacked("Input", INPUT, withCommas, say.roughly),
    ...stacked("Output", OUTPUT, withCommas, say.roughly),
    ...wholeInput(total) > 0 ? [toCard("section.card", "Cache hit rate", [], hits)] : [],
  ];
}

/** A bar for each request's input, and a mark above those that missed the cache. */
export function chartOfTurns(requests: EndedRequest[]): Element {
  const slots = requests.map((of, n) => ({ x1: n + 0.5, x2: n + 1.5, name: say.dayAndTime(of.time), of }));
  const [bars, legend] = toBars<EndedRequest>(slots, INPUT, withCommas);
  const misses = slots.filter(({ of }) => of.miss_cause)
    .map(({ x1, of }) => ({ x: x1 + 0.5, y: wholeInput(of), hint: describeMiss(of) }));
  return toCard("section.card.wide.turns", "Input, turn by turn", [...legend, ["Cache miss", RED]], {
    width: 1170,
    height: 220,
    x: { label: null, tickFormat: (turn) => Number.isInteger(turn) ? String(turn) : "", tickSize: 0 },
    y: { tickFormat: say.roughly },
    marks: [bars, Plot.dot(misses, { x: "x", y: "y", dy: -8, r: 4, fill: RED, title: "hint" })],
  });
}
