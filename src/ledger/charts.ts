import * as Plot from "@observablehq/plot";
import { printable, withCommas } from "../util/text.ts";
import { cacheHitRate, type Row } from "./report.ts";

/** A chart, with what its colours mean. */
export interface Chart {
  title: string;
  legend: [label: string, colour: string][];
  options: Plot.PlotOptions;
}

type Kind = [label: string, colour: string, count: (row: Row) => number];

const MAX_BARS = 20;
const [BLUE, TEAL, GOLD, VIOLET, GREEN, GREY] = ["#4c78d8", "#3aa7a0", "#d9a526", "#9a6bdc", "#5aa653", "#8b909a"];

const INPUT: Kind[] = [
  ["Cache read", TEAL, (row) => row.cache_read_input_tokens],
  ["Cache write", GOLD, (row) => row.cache_creation_input_tokens],
  ["Fresh", BLUE, (row) => row.input_tokens],
];

const OUTPUT: Kind[] = [
  ["Thinking", VIOLET, (row) => row.thinking_tokens],
  ["Visible", GREEN, (row) => row.visible_tokens],
  ["Split unknown", GREY, (row) => row.output_tokens - row.thinking_tokens - row.visible_tokens],
];

/** Days are already local, so they are drawn as UTC dates, which shifts none of them. */
function overDays(days: Row[], y: Plot.ScaleOptions, marks: Plot.Markish[]): Plot.PlotOptions {
  const domain = [new Date(days[0].key), new Date(Date.parse(days.at(-1)!.key) + 86_400_000)];
  const isShort = Number(domain[1]) - Number(domain[0]) < 12 * 86_400_000;
  const x: Plot.ScaleOptions = { type: "utc", label: null, domain, ticks: isShort ? "day" : undefined };
  return { height: 220, marginLeft: 48, x, y: { grid: true, label: null, ...y }, marks: [...marks, Plot.ruleY([0])] };
}

function tokensByKind(title: string, days: Row[], kinds: Kind[]): Chart {
  const bars = kinds.flatMap(([label, colour, count]) =>
    days.map((row) => ({
      day: new Date(row.key),
      tokens: count(row),
      colour,
      hint: `${row.key}, ${label}: ${withCommas(count(row))}`,
    }))
  );
  const mark = Plot.rectY(bars, { x: "day", interval: "day", y: "tokens", fill: "colour", title: "hint" });
  const legend = kinds.map(([label, colour]): Chart["legend"][0] => [label, colour]);
  return { title, legend, options: overDays(days, { tickFormat: "s" }, [mark]) };
}

function cacheHits(days: Row[]): Chart {
  const points = days.map((row) => ({ noon: new Date(`${row.key}T12:00Z`), rate: cacheHitRate(row) }));
  const marks = [
    Plot.line(points, { x: "noon", y: "rate", stroke: TEAL }),
    Plot.dot(points, { x: "noon", y: "rate", fill: TEAL }),
  ];
  return { title: "Cache hit rate", legend: [], options: overDays(days, { domain: [0, 1], tickFormat: "%" }, marks) };
}

function thinkingShare(efforts: Row[]): Chart {
  const bars = efforts.filter((row) => row.thinking_tokens + row.visible_tokens > 0).slice(0, MAX_BARS).map((row) => ({
    name: printable(row.key),
    share: row.thinking_tokens / (row.thinking_tokens + row.visible_tokens),
  }));
  const label = ({ share }: { share: number }): string => `${Math.round(share * 100)}%`;
  return {
    title: "Thinking as a share of output, by model and effort",
    legend: [],
    options: {
      height: 40 + 26 * bars.length,
      marginLeft: 220,
      marginRight: 48,
      x: { domain: [0, 1], tickFormat: "%", grid: true, label: null },
      marks: [
        Plot.axisY({ label: null, tickSize: 0, textOverflow: "ellipsis-middle", lineWidth: 17 }),
        Plot.barX(bars, { x: "share", y: "name", fill: VIOLET, sort: { y: "-x" } }),
        Plot.text(bars, { x: "share", y: "name", text: label, textAnchor: "start", dx: 6 }),
      ],
    },
  };
}

/** The charts of a report that has at least one day. */
export function toCharts(days: Row[], efforts: Row[]): Chart[] {
  return [
    tokensByKind("Input tokens a day", days, INPUT),
    tokensByKind("Output tokens a day", days, OUTPUT),
    thinkingShare(efforts),
    cacheHits(days),
  ];
}
