import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { get } from "node:http";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Page } from "playwright-core";
import { Ledger } from "../../src/ledger/ledger.ts";
import { CHROMIUM, startBrowser, startDashboard } from "../support/browser.ts";
import { madeUpUse, NO_USAGE, record, writeLedger } from "../support/records.ts";
import { createSandbox } from "../support/sandbox.ts";

const ODD = `"'></title></text><img src=x onerror=alert(1)><script>alert(1)<`;
const inChromium = { ignore: !CHROMIUM };

function withMonth() {
  const sandbox = createSandbox();
  const odd = record(Date.now(), { model: ODD, project: `/${ODD}`, conversationId: "odd" }, { output_tokens: 9e6 });
  const dear = { ...odd, model: "gpt-5.5" };
  writeLedger(sandbox.ledger, [...madeUpUse(3000, Date.now() - 29 * 86_400_000, Date.now()), odd, dear]);
  return sandbox;
}

const cardOf = (page: Page, title: string) => page.locator(`section:has(h2:text-is("${title}"))`);

/** Collects what a page loads, and all that goes wrong in it. */
function watch(page: Page) {
  const seen = { loaded: [] as string[], faults: [] as string[] };
  page.on("request", (request) => seen.loaded.push(request.url()));
  page.on("console", (message) => seen.faults.push(message.text()));
  page.on("pageerror", (error) => seen.faults.push(error.message));
  return seen;
}

async function checkMonth(page: Page) {
  assertEquals([await page.locator("svg").count(), await page.locator("img").count()], [4, 0]);
  assert((await page.locator("svg rect").nth(5).boundingBox())!.width > 2);
  assertStringIncludes(await cardOf(page, "Projects").innerText(), ODD);
  assertStringIncludes(await cardOf(page, "Latest requests").innerText(), ODD);
  assertMatch(await cardOf(page, "Quota").innerText(), /5 hours · codex\s+\S/);
  assertStringIncludes(await cardOf(page, "Errors").innerText(), "server_is_overloaded");
  assertMatch(await cardOf(page, "Latency").innerText(), /gpt-6.2-sol\s+\d/);
  for (const [colorScheme, ink] of [["light", "rgb(27, 30, 36)"], ["dark", "rgb(230, 232, 236)"]] as const) {
    await page.emulateMedia({ colorScheme });
    assertEquals(await page.evaluate("getComputedStyle(document.body).color"), ink);
  }
  await page.setViewportSize({ width: 360, height: 700 });
  assertEquals(await page.evaluate("document.documentElement.scrollWidth"), 360);
}

describe("usage --html", () => {
  it("writes a page with no script that loads nothing, for narrow, light and dark", inChromium, async () => {
    await using sandbox = withMonth();
    await sandbox.cli(["usage", "--html", "report.html"]);
    await using browser = await startBrowser(sandbox);
    const page = await browser.newPage();
    const { loaded, faults } = watch(page);
    await page.goto(pathToFileURL(join(sandbox.work, "report.html")).href);
    await checkMonth(page);
    assertEquals([loaded.length, faults, await page.locator("script, a").count()], [1, [], 0]);
  });
});

describe("the dashboard", () => {
  it("admits one browser for each link, and only under a loopback name", async () => {
    await using sandbox = createSandbox();
    const { link, waitFor } = await startDashboard(sandbox);
    const ask = (path: string, headers = {}) =>
      new Promise<{ status?: number; location?: string; cookie?: string }>((resolve) =>
        get(new URL(path, link), { headers, agent: false }, (reply) => {
          const { location, "set-cookie": cookies } = reply.headers;
          reply.resume().on("end", () => resolve({ status: reply.statusCode, location, cookie: cookies?.[0] }));
        })
      );
    const status = async (path: string, headers = {}) => (await ask(path, headers)).status;
    const foreign = { host: "dashboard.example" };
    assertEquals([await status("/"), await status("/?token="), await status(link, foreign)], [403, 403, 403]);

    const admitted = await ask(link);
    const [path, cookie] = [admitted.location!, admitted.cookie!.split(";")[0]];
    assertStringIncludes(admitted.cookie!, `Path=${path}; HttpOnly`);
    assertEquals([await status(path, { cookie }), await status(`${path}?since=soon`, { cookie })], [200, 400]);
    assertEquals([await status(link), await status(path), await status(path, { cookie, ...foreign })], [403, 403, 403]);
    assertEquals(await status((await waitFor(/another browser: (\S+)\n/))[1]), 303);
  });

  it("opens empty, follows the ledger by itself, and says when it has stopped", inChromium, async () => {
    await using sandbox = createSandbox();
    const { link, child, done } = await startDashboard(sandbox);
    await using browser = await startBrowser(sandbox);
    const page = await browser.newPage();
    await page.goto(link);
    assertMatch(await page.innerText("body"), /No quota[^]*Nothing is running[^]*No requests in this period/);

    const ledger = new Ledger(sandbox.ledger, () => {});
    const ended = record(Date.now(), { project: "/srv/shop" });
    ledger.begin({ id: ended.id, at: performance.now(), requestedModel: "gpt-5.5", traits: ended });
    await cardOf(page, "Running now").getByText("shop").waitFor();
    ledger.add({ ...ended, outcome: "cancelled", usage: { ...ended.usage, ...NO_USAGE } });
    await cardOf(page, "Errors").getByText("cancelled").waitFor();
    ledger.add(record(Date.now()));
    ledger.close();
    await page.locator(".figure", { hasText: "$0.017" }).waitFor();
    await page.getByText("Nothing is running").waitFor();

    child.kill("SIGINT");
    assertEquals((await done).code, 0);
    await page.getByText("The dashboard has stopped").waitFor();
  });

  it("shows a month, a project and one conversation turn by turn, with names as text", inChromium, async () => {
    await using sandbox = withMonth();
    const { link } = await startDashboard(sandbox);
    await using browser = await startBrowser(sandbox);
    const page = await browser.newPage();
    const { loaded, faults } = watch(page);
    await page.goto(link);
    await checkMonth(page);

    await cardOf(page, "Projects").getByText(ODD).click();
    await page.locator("h1", { hasText: ODD }).waitFor();
    assertEquals(await page.locator(".figure").nth(1).innerText(), "2");
    await page.goBack();
    await cardOf(page, "Conversations").locator("a").nth(1).click();
    await cardOf(page, "Turns").waitFor();
    const [, requests, , , misses] = (await page.locator(".figure").allInnerTexts()).map(Number);
    assert(requests > 50 && misses > 0);
    assertEquals(await cardOf(page, "Turns").locator("tr").count(), requests + 1);
    assertEquals([
      await page.getByText(/^cache miss: /).and(page.locator("td")).count(),
      await page.locator("circle").count(),
    ], [misses, misses]);
    assertEquals([faults, loaded.filter((url) => !url.startsWith(new URL(link).origin))], [[], []]);
  });
});
