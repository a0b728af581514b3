import { DEFAULT_PERIOD, LIVE_POLICY, LivePage } from "../../ledger/page/live_page.ts";
import type { Selection } from "../../ledger/selection.ts";
import { isLoopback } from "../../server/access.ts";
import { wholeNumber } from "../../util/values.ts";
import { openBrowser } from "../browser.ts";
import { BrowserPass } from "../browser_pass.ts";
import { openLedger, parseSelection } from "../ledger_access.ts";
import { listen } from "../listen.ts";
import { takeStopSignals } from "../signals.ts";

export interface DashboardFlags {
  port?: string;
  browser: boolean;
}

const HEADERS = {
  "content-security-policy": `${LIVE_POLICY}; frame-ancestors 'none'`,
  "cache-control": "no-store",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

/** The address takes the names of the flags of `usage`. Prices are read each time, so that a new one shows. */
async function answer(request: Request, pass: BrowserPass, page: LivePage): Promise<Response> {
  const url = URL.parse(request.url);
  if (!url || !isLoopback(url.hostname)) {
    return new Response("The dashboard answers only as localhost or 127.0.0.1.", { status: 403 });
  }
  if (request.method !== "GET") return new Response(null, { status: 405, headers: { allow: "GET" } });
  const refusal = pass.check(request);
  if (refusal) return refusal;

  using ledger = openLedger();
  const flags = Object.fromEntries(url.searchParams);
  const since = flags.since ?? (flags.conversation ? "all" : DEFAULT_PERIOD);
  let selection: Selection;
  try {
    selection = parseSelection(ledger, { ...flags, since: since === "all" ? undefined : since });
  } catch (error) {
    return new Response((error as Error).message, { status: 400 });
  }
  const html = await page.render({ ledger, selection }, url.searchParams);
  return new Response(html, { headers: { "content-type": "text/html; charset=utf-8" } });
}

/** Serves the live page on loopback until a signal comes. */
export async function dashboard(flags: DashboardFlags): Promise<void> {
  const port = wholeNumber(65_535)(flags.port ?? "0", "--port");
  // A fault in the ledger or the prices is better told here than in the browser.
  openLedger()[Symbol.dispose]();

  const link = (): URL => new URL(pass.link, `http://127.0.0.1:${server.addr.port}`);
  const pass = new BrowserPass(() => console.log(`That link is used. For another browser: ${link()}`));
  const page = new LivePage();
  const server = listen({ hostname: "127.0.0.1", port }, "--port", async (request) => {
    const response = await answer(request, pass, page)
      .catch((error: Error) => new Response(error.message, { status: 500 }));
    for (const [name, value] of Object.entries(HEADERS)) response.headers.set(name, value);
    return response;
  });
  const stopped = new Promise(takeStopSignals);
  console.log(`The dashboard is at this link, which works once. Ctrl-C stops it.\n${link()}`);
  if (flags.browser) openBrowser(link());
  await stopped;
  server.unref();
}
