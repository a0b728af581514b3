import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { record, writeLedger } from "../support/records.ts";
import { createSandbox, findProgram, isWindows } from "../support/sandbox.ts";
import type { Json } from "../support/script.ts";

const ODD_MODEL = '=1+1,"</title></text><script>alert(1)</script>';
const UNKNOWN = { input_tokens: null, cache_read_input_tokens: null, output_tokens: null, thinking_tokens: null };
const CHROMIUM = findProgram("chromium", "google-chrome");

function withLedger() {
  const sandbox = createSandbox();
  writeLedger(sandbox.ledger, [
    record("2027-01-01T18:14:59Z"),
    record("2027-01-01T18:15:00Z", { model: ODD_MODEL }),
    record("2027-01-02T12:00:00Z", { conversationId: "other" }, { thinking_tokens: null }),
    record("2027-01-04T12:00:00Z", { outcome: "failed" }, UNKNOWN),
  ]);
  const usage = async (...args: string[]) => {
    const { stdout, stderr } = await sandbox.cli(["usage", ...args], { TZ: "Asia/Kathmandu" });
    return stdout + stderr;
  };
  return { ...sandbox, usage };
}

describe("usage", () => {
  const needsTz = { ignore: isWindows };

  it("sums by local day, and counts the requests that reported nothing", needsTz, async () => {
    await using sandbox = withLedger();
    const { total, rows } = JSON.parse(await sandbox.usage("--json"));
    assertEquals(total, {
      requests: 4,
      input_tokens: 750,
      cache_read_input_tokens: 2250,
      cache_creation_input_tokens: 0,
      output_tokens: 1500,
      thinking_tokens: 400,
      visible_tokens: 600,
      thinking_unreported: 2,
      usage_unreported: 1,
    });
    assertEquals(rows.map(({ day, requests }: Json) => [day, requests]), [["2027-01-01", 1], ["2027-01-02", 2], [
      "2027-01-04",
      1,
    ]]);
    assertMatch(await sandbox.usage(), /2027-01-04 +1( +–){5} +1 +1\nTotal +4 +3,000 +75.0% +1,500 +400 +600 +2 +1/);
    assertMatch(await sandbox.usage("--by", "conversation"), /\nconversation +3 .*\nother +1 /);
  });

  it("takes a period as people type it, and refuses an ambiguous one", needsTz, async () => {
    await using sandbox = withLedger();
    const requests = async (...args: string[]) => JSON.parse(await sandbox.usage("--json", ...args)).total.requests;
    assertEquals(await requests("--since", "2027/1/2", "--until", " 20270102"), 2);
    assertEquals(await requests("--since", "2027-01-02 17:46"), 1);
    assertEquals(await requests("--until", "2027-01-01T18:15Z"), 1);
    for (const day of ["01/02/2027", "2027-02-30"]) {
      assertStringIncludes(await sandbox.usage("--since", day), "year first");
    }
  });

  it("writes CSV in which a model's name stays text", async () => {
    await using sandbox = withLedger();
    assertStringIncludes(
      await sandbox.usage("--csv", "--by", "model"),
      `\n"'=1+1,""</title></text><script>alert(1)</script>",1,250,`,
    );
  });

  it("makes no ledger where there is none", async () => {
    await using sandbox = createSandbox();
    assertStringIncludes((await sandbox.cli(["usage"])).stdout, "No requests");
    assertEquals(JSON.parse((await sandbox.cli(["usage", "--json"])).stdout).rows, []);
  });

  it("writes a page that Chromium draws in light and dark, loading nothing", { ignore: !CHROMIUM }, async () => {
    await using sandbox = withLedger();
    await sandbox.usage("--html", "report.html");
    const { chromium } = await import("playwright-core");
    const args = ["--disable-background-networking", "--disable-component-update", "--disable-quic"];
    await using browser = await chromium.launch({ executablePath: CHROMIUM, args, env: { HOME: sandbox.home } });
    for (const [colorScheme, ink] of [["light", "rgb(0, 0, 0)"], ["dark", "rgb(255, 255, 255)"]] as const) {
      const page = await browser.newPage({ colorScheme });
      const loaded: string[] = [];
      page.on("request", (request) => loaded.push(request.url()));
      await page.goto(pathToFileURL(join(sandbox.work, "report.html")).href);
      assertEquals([loaded.length, await page.locator("svg").count(), await page.locator("script").count()], [1, 4, 0]);
      assertEquals(await page.evaluate("getComputedStyle(document.querySelector('svg text')).fill"), ink);
      assert((await page.locator("svg rect").first().boundingBox())!.height > 10);
      assertStringIncludes((await page.locator("svg").nth(2).textContent())!, ODD_MODEL);
    }
  });
});
