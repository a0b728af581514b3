import { assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import type { Quota, UsageRecord } from "../../mod.ts";
import { summarizeRun } from "../../src/cli/run_summary.ts";
import { Prices } from "../../src/ledger/prices.ts";
import { readOutlooks } from "../../src/ledger/quota.ts";
import { LedgerReader } from "../../src/ledger/reader.ts";
import { startPlan } from "../support/plan.ts";
import { NO_USAGE, record, writeLedger } from "../support/records.ts";
import { CLI, createSandbox, type Sandbox } from "../support/sandbox.ts";
import type { Received } from "../support/upstream.ts";

const MINUTE = 60_000;
const now = Math.floor(Date.now() / 1000) * 1000;
const inMinutes = (minutes: number) => (now + minutes * MINUTE) / 1000;

/** A request on a plan, some minutes ago, in a window that resets in two hours unless told otherwise. */
function used(minutesAgo: number, usedPercent: number, resetsIn = 120, fields: Partial<UsageRecord> = {}) {
  const quota: Quota = { "5h": { usedPercent, resetsAt: inMinutes(resetsIn) } };
  return record(now - minutesAgo * MINUTE, { upstream: "codex", route: "codex", quota, ...fields });
}

describe("the quota's outlook", () => {
  const cases: [name: string, UsageRecord[], used: number | null, pace: number | null, runsOutIn: number | null][] = [
    ["takes the last hour's pace", [used(100, 1), used(30, 40), used(0, 70)], 70, 60, 30],
    ["goes by when requests came, and not by when they ended", [used(0, 70), used(30, 40)], 70, 60, 30],
    ["has no end if the reset comes first", [used(30, 40), used(0, 45)], 45, 10, null],
    ["takes the window's pace if the readings are close together", [used(1, 42), used(0, 90)], 90, 30, 20],
    ["leaves out the window before", [used(50, 5, -20), used(0, 20, 280)], 20, 60, 80],
    ["has no pace in a window's first minutes", [used(0, 3, 299)], 3, null, null],
    ["stands still while nothing is asked", [used(90, 80)], 80, 0, null],
    ["is unknown once the window has reset", [used(90, 97, -5)], null, null, null],
  ];
  for (const [name, records, ...expected] of cases) {
    it(name, async () => {
      await using sandbox = createSandbox();
      writeLedger(sandbox.ledger, records);
      using ledger = new LedgerReader(sandbox.ledger);
      const [{ used_percent, percent_an_hour, runs_out_at }] = readOutlooks(ledger, now);
      assertEquals([used_percent, percent_an_hour, runs_out_at && (runs_out_at - now) / MINUTE], expected);
    });
  }
});

describe("status", () => {
  function startServer(route: "codex" | "chatgpt", status = 200) {
    const asked: Received[] = [];
    const rate_limit = {
      primary_window: { used_percent: 13, limit_window_seconds: 604_800, reset_at: inMinutes(3000) },
      secondary_window: { used_percent: 70, limit_window_seconds: 18_000, reset_at: inMinutes(120) },
    };
    const plan = startPlan(route, { other: (each) => (asked.push(each), Response.json({ rate_limit }, { status })) });
    plan.auth.store(plan.sandbox, route);
    writeLedger(plan.sandbox.ledger, [used(30, 40), used(20, 7, 120, { upstream: "other" })]);
    const flags = ["--route", route, "--upstream", `${plan.upstream.url}/backend-api/codex`];
    return {
      ...plan,
      asked,
      status: (...args: string[]) => plan.sandbox.cli(["status", ...flags, ...args], plan.auth.env),
    };
  }

  it("asks the given codex upstream for its quota, and spends no request", async () => {
    await using plan = startServer("codex");
    const { stdout } = await plan.status();
    assertMatch(
      stdout,
      /^codex +5h +█{14}░{6} +70% used +resets .* \(in 2 h\); at this pace it runs out .* \(in 3\d min\)\n/,
    );
    assertMatch(stdout, /\ncodex +7d .* 13% used .* it lasts\nother +5h .* 7% used .* reported 2\d min ago\n/);
    assertStringIncludes(stdout, "2 requests, 2k input, 1k output, the API would have cost $0.033.");
    const [{ path, headers }] = plan.asked;
    assertEquals([path, plan.asked.length, plan.upstream.requests.length], ["/backend-api/wham/usage", 1, 0]);
    assertEquals([headers.has("authorization"), headers.has("chatgpt-account-id")], [true, true]);
    const [first] = JSON.parse((await plan.status("--json")).stdout).quota;
    assertEquals([first.used_percent, first.resets_at], [70, new Date(now + 120 * MINUTE).toISOString()]);
  });

  it("says so if the upstream does not tell, and shows what the ledger knows", async () => {
    await using plan = startServer("codex", 500);
    const { code, stdout, stderr } = await plan.status();
    assertMatch(stdout, /codex +5h .* 40% used .* reported 3\d min ago/);
    assertEquals([code, stderr.startsWith("thinkthrough: Cannot ask codex for its quota.")], [0, true]);
  });

  it("calls nothing on the chatgpt route", async () => {
    await using plan = startServer("chatgpt");
    assertEquals([(await plan.status()).code, plan.asked], [0, []]);
  });
});

describe("statusline", () => {
  async function line(sandbox: Sandbox, input: string): Promise<string> {
    const { child, done } = sandbox.spawn([...CLI, "statusline"], {}, "piped");
    await new Blob([input]).stream().pipeTo(child.stdin);
    const { code, stdout, stderr } = await done;
    assertEquals([code, stderr], [0, ""]);
    return stdout;
  }

  it("has the quota of the session's upstream, its cost, cache rate and thinking share, and a switch", async () => {
    await using sandbox = createSandbox();
    assertEquals(await line(sandbox, ""), "thinkthrough: no usage yet\n");
    const passedOver = [{ upstream: "codex", error: "usage_limit_reached" }];
    writeLedger(sandbox.ledger, [
      used(30, 40),
      used(0, 70),
      record(now, { conversationId: "keyed" }, { thinking_tokens: null }),
      record(now, { conversationId: "switched", upstream: "local", model: "qwen3", passedOver }),
      record(now, { conversationId: "switched", purpose: "title" }, NO_USAGE),
    ]);
    const of = (session_id: string) => line(sandbox, JSON.stringify({ session_id }));
    assertMatch(
      await of("conversation"),
      /^5h 70% \(out in 3\d min\) · \$0.033 at API prices · cache 75% · thinking 40%\n$/,
    );
    assertEquals(await of("keyed"), "$0.017 · cache 75%\n");
    assertMatch(await of("switched"), /^switched from codex to local · 5h 70% .* · cost unknown · /);
    assertMatch(await of("new"), /^5h 70% \(.*\)\n$/);

    sandbox.write(".thinkthrough/config.toml", "prices = 3");
    assertMatch(await of("keyed"), /^thinkthrough: .*config.toml: .*\n$/);
  });
});

describe("the summary of a run", () => {
  const summarize = async (...records: UsageRecord[]) => (await summarizeRun(records, new Prices())).join("\n");

  it("has the dropped reasoning, the quota, the cost and the tokens", async () => {
    const droppedReasoning = { prefix_mismatch: 3 };
    const lines = (await summarize(used(9, 42, 120, { droppedReasoning }), used(0, 97, 120, { droppedReasoning })))
      .replace(/resets .*\)/, "resets then)").split("\n");
    assertEquals(lines, [
      "thinkthrough: reasoning dropped: prefix_mismatch:6",
      "thinkthrough: quota on codex: 5h 42% → 97% used (resets then)",
      "thinkthrough: the API would have cost $0.033",
      "thinkthrough: 2 requests, 500 input, 1,500 cache read, 1,000 output, of which 400 thinking",
    ]);
  });

  it("gives nothing that is unknown as 0", async () => {
    const unsplit = record(now, { model: "qwen3" }, { thinking_tokens: null });
    assertMatch(await summarize(unsplit), /cost unknown\n.* 500 output, thinking unknown$/);
    assertMatch(
      await summarize(unsplit, record(now)),
      /\$0.017\+ at .*\n.* 200 thinking \(1 reported no thinking count\)$/,
    );
    assertMatch(await summarize(record(now, {}, NO_USAGE)), /cost unknown\n.* 1 request, with no usage reported$/);
    assertEquals(await summarize(), "");
  });
});
