import { printable } from "../../util/text.ts";
import { readOutlooks } from "../quota.ts";
import type { LedgerReader } from "../reader.ts";
import { readSpan, type Selection } from "../selection.ts";
import * as say from "../wording.ts";
import { note, quotaCard } from "./cards.ts";
import { type Child, type Element, element } from "./dom.ts";
import { STYLE } from "./style.ts";
import { type View, viewPast } from "./views.ts";

/** What a page may do: nothing but style itself. */
export const POLICY =
  "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'";

/** Each part is HTML already. */
export function toDocument(parts: (Element | string)[], policy: string): string {
  return `<!doctype html>
<html lang="en"><head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<link rel="icon" href="data:,">
<title>thinkthrough usage</title>
<style>${STYLE}</style>
</head><body>${parts.join("\n")}</body></html>`;
}

/** Says what the page is of. `name` is the product's, and `beside` goes to the right. */
export function toHeader({ ledger, selection }: View, name: Child, beside?: Element): Element {
  const { conversation, model, project } = selection;
  const span = readSpan(ledger, selection);
  const folder = project ? "path" in project ? project.path : project.name : conversation && span?.project;
  const subjects = [
    folder && say.shortPath(folder),
    conversation && `conversation ${say.shortId(conversation)}`,
    model,
  ];
  const title = subjects.filter(Boolean).map((subject) => printable(` / ${subject}`));
  const when = span && `${say.dayAndTime(span.first_time)} to ${say.dayAndTime(span.last_time)}, in local time`;
  return element("header", [element("div", [element("h1", [name, ...title]), note(when ?? "")]), beside]);
}

/** One page with no script, and nothing to load. It has the quota if its period is not over. */
export async function toStaticPage(ledger: LedgerReader, selection: Selection): Promise<string> {
  const view: View = { ledger, selection, link: () => undefined };
  const now = Date.now();
  const outlooks = (selection.until ?? Infinity) > now ? readOutlooks(ledger, now) : [];
  return toDocument([
    toHeader(view, "thinkthrough"),
    outlooks.length > 0
      ? element("div.grid.single", [quotaCard(outlooks, now), note(`As of ${say.dayAndTime(now)}.`)])
      : "",
    element("div.grid", await viewPast(view, { listsAll: true })),
  ], POLICY);
}
