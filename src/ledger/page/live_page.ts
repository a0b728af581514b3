import { hash } from "node:crypto";
import { readLastId } from "../requests.ts";
import { element } from "./dom.ts";
import { POLICY, toDocument, toHeader } from "./page.ts";
import { type Linker, type View, viewNow, viewPast } from "./views.ts";

/** The periods to choose from, as `--since` takes them. */
const PERIODS = { "5h": "5 hours", today: "Today", "7d": "7 days", "30d": "30 days", all: "All" };
export const DEFAULT_PERIOD = "30d";

/** Fetches the page again while it is in view, and puts in the parts that have changed. The others keep their state. */
const SCRIPT = `
const parts = (page) => [...page.querySelectorAll("header, .grid")];
function update(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!shown.matches(".grid") || shown.children.length !== fresh.children.length) return shown.replaceWith(fresh);
  [...fresh.children].forEach((child, n) => update(shown.children[n], child));
}
async function refresh() {
  const started = performance.now();
  const stopped = document.getElementById("stopped");
  try {
    if (document.hidden) return;
    const response = await fetch(location.href);
    const text = await response.text();
    stopped.hidden = response.ok;
    if (!response.ok) return stopped.textContent = text;
    const fresh = parts(new DOMParser().parseFromString(text, "text/html"));
    parts(document).forEach((shown, n) => update(shown, fresh[n]));
  } catch {
    stopped.hidden = false;
    stopped.textContent = "The dashboard has stopped, so this page is out of date. Run thinkthrough dashboard again.";
  } finally {
    setTimeout(refresh, Math.max(1000, 5 * (performance.now() - started)));
  }
}
setTimeout(refresh, 1000);`;

export const LIVE_POLICY = `${POLICY}; connect-src 'self'; script-src 'sha256-${hash("sha256", SCRIPT, "base64")}'`;

/** A period moves on though no request comes, but slowly. */
const STALE_MS = 60_000;

/** The dashboard's page. What has ended is drawn again only when there is more of it. */
export class LivePage {
  #past = { key: "", header: "", cards: "" };

  /** `query` is that of the page's address, from which the view's selection was made. */
  async render(partial: Omit<View, "link">, query: URLSearchParams): Promise<string> {
    const addressWith = (name: string, value: string): string =>
      `?${new URLSearchParams({ ...Object.fromEntries(query), [name]: value })}`;
    // A conversation is shown whole.
    const link: Linker = (by, key) =>
      by === "conversation" ? `?${new URLSearchParams({ conversation: key })}` : addressWith(by, key);
    const view = { ...partial, link };
    const now = element("div.grid", viewNow(view));

    const key = `${query} ${readLastId(view.ledger)} ${Math.floor(Date.now() / STALE_MS)}`;
    if (key !== this.#past.key) {
      const current = query.get("since") ?? DEFAULT_PERIOD;
      const tabs = Object.entries(PERIODS).map(([since, label]) =>
        element("a", [label], { href: addressWith("since", since), ...since === current && { "aria-current": "page" } })
      );
      const home = element("a", ["thinkthrough"], { href: "./" });
      const header = String(toHeader(view, home, view.selection.conversation ? undefined : element("nav", tabs)));
      const cards = String(element("div.grid", await viewPast(view)));
      this.#past = { key, header, cards };
    }
    const stopped = element("p", [], { id: "stopped", role: "alert", hidden: "" });
    return toDocument([this.#past.header, stopped, now, this.#past.cards, `<script>${SCRIPT}</script>`], LIVE_POLICY);
  }
}
