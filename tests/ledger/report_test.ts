import { assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import * as fc from "fast-check";
import { join } from "node:path";
import { toLogLine } from "../../src/cli/log.ts";
import { LedgerReader } from "../../src/ledger/reader.ts";
import { readReport } from "../../src/ledger/report.ts";
import { readRequests } from "../../src/ledger/requests.ts";
import { until } from "../support/proxy.ts";
import { madeUpUse, NO_USAGE, record, report, sql, writeLedger } from "../support/records.ts";
import { CLI, createSandbox, isWindows } from "../support/sandbox.ts";
import type { Json } from "../support/script.ts";

const ODD_MODEL = '=1+1,"</title></text><script>alert(1)</script>';

function withLedger() {
  const sandbox = createSandbox();
  writeLedger(sandbox.ledger, [
    record("2027-01-01T18:14:59Z"),
    record("2027-01-01T18:15:00Z", { model: ODD_MODEL }),
    record("2027-01-02T12:00:00Z", { conversationId: "other" }, { thinking_tokens: null }),
    record("2027-01-04T12:00:00Z", { outcome: "failed" }, NO_USAGE),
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
      web_searches: 0,
      missed_tokens: 0,
      cache_write_1h_tokens: 0,
      cache_misses: 0,
      plan_requests: 0,
      cost_usd: 0.03325,
      cost_unknown: 2,
      missed_usd: 0,
    });
    assertEquals(rows.map(({ day, requests }: Json) => [day, requests]), [["2027-01-01", 1], ["2027-01-02", 2], [
      "2027-01-04",
      1,
    ]]);
    assertMatch(
      await sandbox.usage(),
      /2027-01-04 +1( +–){6}\nTotal +4 +3,000 +100% +75.0% +1,500 +400 +\$0.033\+\n\nNo price .* 1 request.*\nNo usage .* 1 request.\nNo thinking count .* 1 other/,
    );
    assertMatch(await sandbox.usage("--by", "conversation"), /\nconversation .* 3 .*\nother .* 1 /);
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

  it("takes a time ago", async () => {
    await using sandbox = createSandbox();
    writeLedger(sandbox.ledger, [301, 299, 80, 10].map((minutes) => record(Date.now() - minutes * 60_000)));
    for (const [since, count] of [["5h", 3], ["5 Hours", 3], ["1.5h", 2], ["30m", 1]] as const) {
      assertEquals(JSON.parse((await sandbox.cli(["usage", "--json", "--since", since])).stdout).total.requests, count);
    }
    assertStringIncludes((await sandbox.cli(["usage", "--since", "1M"])).stderr, "5h or 30m");
  });

  it("groups and filters by project, conversation and model, with side requests in their session's folder", async () => {
    await using sandbox = createSandbox();
    const ids = ["0a1b2c3d-0000-4000-8000-000000000000", "0a1bffff-0000-4000-8000-000000000000"];
    const first = { conversationId: ids[0], model: "gpt-5.5-2026-04-23" };
    writeLedger(sandbox.ledger, [
      record("2027-01-01T10:00Z", { ...first, purpose: "title" }),
      record("2027-01-01T10:01Z", { ...first, project: sandbox.work }),
      record("2027-01-01T11:05Z", { ...first, project: join(sandbox.work, "sub"), purpose: "subagent", agentId: "a1" }),
      record("2027-01-02T10:00Z", { conversationId: ids[1], project: `${sandbox.work}shop`, model: "gpt-5.5-pro" }),
      record("2027-01-02T11:00Z", { upstream: "local" }),
    ]);
    const usage = (...args: string[]) => sandbox.cli(["usage", ...args], { TZ: "UTC" });
    const counts = async (by: string, ...args: string[]) =>
      new Map(
        JSON.parse((await usage("--json", "--by", by, ...args)).stdout).rows.map((r: Json) => [r[by], r.requests]),
      );
    const expect = async (args: string[], ...rows: [string | null, number][]) =>
      assertEquals(await counts(args[0], ...args.slice(1)), new Map(rows));

    await expect(["project", "--project", "."], [sandbox.work, 2], [join(sandbox.work, "sub"), 1]);
    await expect(["purpose", "--project", "WORK/"], ["title", 1], ["main", 1]);
    await expect(["agent", "--conversation", " 0a1b2 "], [null, 2], ["a1", 1]);
    await expect(["upstream", "--model", "GPT-5.5"], ["api", 3], ["local", 1]);
    await expect(["hour", "--until", "2027-01-01"], ["2027-01-01T10:00", 2], ["2027-01-01T11:00", 1]);
    assertMatch((await usage("--by", "conversation")).stdout, /\n0a1b2c3d +2027-01-01 10:00 +1 h 5 min +~.work +3 /);
    assertStringIncludes((await usage("--conversation", "0a1b")).stderr, "Several conversations");
    assertStringIncludes((await usage("--project", "")).stderr, "--project is empty");
    assertStringIncludes((await usage("--model", "gpt-5")).stdout, "No requests match");
  });

  it("gives the sums of the rows for any period, also after some are deleted by hand", async () => {
    await using sandbox = createSandbox();
    const [start, end] = [Date.UTC(2027, 0, 1), Date.UTC(2027, 0, 2)];
    writeLedger(sandbox.ledger, madeUpUse(22_500, start, end));
    const time = fc.oneof(fc.integer({ min: start, max: end }), fc.nat(96).map((n) => start + n * 900_000));
    const length = fc.oneof(fc.nat(2_000_000), fc.nat(end - start), fc.nat(8).map((n) => n * 900_000));
    const holds = fc.asyncProperty(time, length, async (since, length) => {
      const { total } = await report(sandbox.ledger, "purpose", { since, until: since + length });
      const [rows] = sql(
        sandbox.ledger,
        `SELECT count(*), total(cache_read_input_tokens), total(missed_tokens), count(*) - count(output_tokens)
        FROM requests WHERE time >= ${since} AND time < ${since + length}`,
      );
      const sums = [total.requests, total.cache_read_input_tokens, total.missed_tokens, total.cost_unknown];
      assertEquals(sums, Object.values(rows));
    });
    await fc.assert(holds, { seed: 16, numRuns: 60 });
    assertEquals(sql(sandbox.ledger, "SELECT sum(requests) AS summed FROM summaries"), [{ summed: 22_000 }]);

    const ledger = new LedgerReader(sandbox.ledger);
    const singly = (await readRequests(ledger, {})).reduce((sum, { cost_usd }) => sum + (cost_usd ?? 0), 0);
    assertEquals((await readReport(ledger, "day")).total.cost_usd!.toFixed(5), singly.toFixed(5));
    ledger[Symbol.dispose]();

    sql(sandbox.ledger, "DELETE FROM requests WHERE id % 20 = 0");
    sql(sandbox.ledger, "VACUUM");
    await fc.assert(holds, { seed: 17, numRuns: 20 });
  });
});

describe("requests", () => {
  const remarkable = record("2027-01-01T10:00Z", {
    upstream: "local",
    passedOver: [{ upstream: "plan", error: "usage_limit_reached" }],
    withheld: ["thinking_summary"],
    droppedReasoning: { prefix_mismatch: 2 },
    transport: "websocket",
    serviceTier: "priority",
    quota: { "5h": { usedPercent: 42 } },
    project: "/srv/\x1b[2Jshop",
  });

  it("and the log show a switch, and what was withheld or dropped", async () => {
    await using sandbox = createSandbox();
    writeLedger(sandbox.ledger, [record(0), record(1), remarkable]);
    const lines = (await sandbox.cli(["requests", "-n", "2"])).stdout.trim().split("\n");
    assertEquals(lines.length, 3);
    assertStringIncludes(lines[2], "\\u{1b}[2Jshop");
    assertMatch(
      lines[2],
      /switched from plan \(usage_limit_reached\) to local; withheld: thinking_summary; .*prefix_mismatch:2; priority/,
    );
    assertMatch(
      toLogLine(remarkable),
      / withheld=thinking_summary upstream=local passed_over=plan:usage_limit_reached quota=5h:42%$/,
    );
  });

  it("follows until nothing reads it", { ignore: isWindows }, async () => {
    await using sandbox = createSandbox();
    writeLedger(sandbox.ledger, [remarkable]);
    const script = '{ "$@" requests --follow; echo "ended with $?" >&2; } | head -1';
    const { output } = sandbox.spawn(["sh", "-c", script, "sh", ...CLI]);
    await until(() => (writeLedger(sandbox.ledger, [record(0)]), output.stderr));
    assertEquals(output.stderr, "ended with 0\n");
  });

  it("gives all that the record had as JSON", async () => {
    await using sandbox = createSandbox();
    writeLedger(sandbox.ledger, [remarkable]);
    const row = JSON.parse((await sandbox.cli(["requests", "--json"])).stdout);
    const fields = [
      "upstream",
      "passedOver",
      "withheld",
      "droppedReasoning",
      "transport",
      "bytesSent",
      "quota",
    ] as const;
    for (const field of fields) assertEquals(row[field.replace(/[A-Z]/, "_$&").toLowerCase()], remarkable[field]);
    assertEquals([row.time, row.cost_usd], ["2027-01-01T10:00:00.000Z", 0.0415625]);
  });
});
