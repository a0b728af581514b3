import { plot } from "@observablehq/plot";
import { parseHTML } from "linkedom/worker";
import { toCharts } from "./charts.ts";
import type { Report } from "./report.ts";
import { toCells } from "./table.ts";

const SKELETON = `<!doctype html>
<html lang="en"><head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>thinkthrough usage</title>
<style>
  :root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
  body { max-width: 900px; margin: 2rem auto; padding: 0 1rem; background: Canvas; color: CanvasText }
  svg { font-size: 12px }
  h1 { margin-bottom: 0 }
  h2 { font-size: 1.05rem; margin: 1.8rem 0 .2rem }
  .swatch { margin-right: 1.2em; font-size: .85rem }
  .swatch::before { content: "■ "; color: var(--colour) }
  table { width: 100%; border-collapse: collapse; font-size: .85rem; font-variant-numeric: tabular-nums }
  th, td { padding: .25em .6em; text-align: right; border-bottom: 1px solid #8884 }
  :is(th, td):first-child { text-align: left; white-space: nowrap }
  tr:last-child { font-weight: 600 }
</style>
</head><body></body></html>`;

/** The little of the DOM that the page needs. */
interface Element {
  append(...children: unknown[]): void;
  setAttribute(name: string, value: string): void;
}

interface Document {
  body: Element;
  createElement(tag: string): Element;
}

/** One page with static charts: no script, and nothing to load. It is built as a DOM, so that names stay text. */
export function toPage(days: Report, efforts: Report): string {
  const { document } = parseHTML(SKELETON) as unknown as { document: Document };
  const element = (tag: string, children: unknown[], attributes: Record<string, string> = {}): Element => {
    const made = document.createElement(tag);
    for (const child of children) made.append(child);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  };

  const { body } = document;
  const period = days.rows.length > 0 && `${days.rows[0].key} to ${days.rows.at(-1)!.key}, in local time`;
  body.append(element("h1", ["Token usage"]), element("p", [period || "No requests in this period."]));
  if (!period) return String(document);

  for (const { title, legend, options } of toCharts(days.rows, efforts.rows)) {
    const swatches = legend.map(([label, hue]) =>
      element("span", [label], { class: "swatch", style: `--colour:${hue}` })
    );
    const svg = plot({ ...options, document, width: 900, ariaLabel: title });
    body.append(element("h2", [title]), element("div", swatches), svg);
  }
  const rows = toCells(days, "Day").map((row, n) => element("tr", row.map((cell) => element(n ? "td" : "th", [cell]))));
  body.append(element("h2", ["By day"]), element("table", rows));
  return String(document);
}
