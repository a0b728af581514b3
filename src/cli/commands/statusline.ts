import { cacheHitRate, thinkingShare } from "../../ledger/counts.ts";
import { type Outlook, readLatestQuotas, toOutlooks } from "../../ledger/quota.ts";
import type { LedgerReader } from "../../ledger/reader.ts";
import { readReport } from "../../ledger/report.ts";
import type { Sums } from "../../ledger/sums.ts";
import { type EndedRequest, selectRequests } from "../../ledger/requests.ts";
import * as say from "../../ledger/wording.ts";
import { toPortable } from "../../protocol/ids.ts";
import { valueAt } from "../../protocol/messages/unchecked.ts";
import { tryParseJson } from "../../util/json.ts";
import { printable } from "../../util/text.ts";
import { openLedger, readPrices } from "../ledger_access.ts";

type Turn = Pick<EndedRequest, "upstream" | "purpose"> & { passed_over: string | null };

/** Enough requests to find one of the main agent's among them. */
const RECENT_TURNS = 20;

/** Claude Code describes its session on standard input. */
async function readSessionId(): Promise<string | undefined> {
  if (Deno.stdin.isTerminal()) return undefined;
  const id = valueAt(tryParseJson(await new Response(Deno.stdin.readable).text()), "session_id");
  return typeof id === "string" && id ? toPortable(id) : undefined;
}

function describeWindow({ window, used_percent, resets_at, runs_out_at }: Outlook, now: number): string | false {
  if (used_percent === null) return false;
  const warning = used_percent >= 100
    ? resets_at && ` (resets ${say.when(resets_at, now)})`
    : runs_out_at && ` (out in ${say.duration(runs_out_at - now)})`;
  return `${window} ${Math.round(used_percent)}%${warning || ""}`;
}

function describeSession(sums: Sums): (string | false)[] {
  const [cached, thinking] = [cacheHitRate(sums), thinkingShare(sums)];
  return [
    sums.cost_usd === null
      ? sums.requests > sums.usage_unreported && "cost unknown"
      : say.cost(sums) + (sums.plan_requests > 0 ? " at API prices" : ""),
    cached !== null && `cache ${say.percent(cached)}`,
    thinking !== null && `thinking ${say.percent(thinking)}`,
  ];
}

async function toLine(ledger: LedgerReader, conversation: string | undefined): Promise<string> {
  const now = Date.now();
  const turns = conversation
    ? selectRequests<Turn>(ledger, "upstream, purpose, passed_over", { conversation, limit: RECENT_TURNS })
    : [];
  const turn = turns.find(({ purpose }) => purpose === "main") ?? turns.at(0);
  // The main agent may be where it belongs while a subagent has had to move.
  const latestOfEach = [...Map.groupBy(turns, ({ purpose }) => purpose).values()].map(([latest]) => latest);
  const moved = [turn, ...latestOfEach].find((each) => each?.passed_over);
  const passed = (JSON.parse(moved?.passed_over ?? "[]") as EndedRequest["passed_over"]).map(({ upstream }) =>
    upstream
  );
  // Before a session's first request, its upstream is most likely the one that was used last.
  const reading = readLatestQuotas(ledger, now)
    .find(({ upstream }) => !turn?.upstream || upstream === turn.upstream || passed.includes(upstream));
  return [
    passed.length > 0 && `switched from ${passed.join(", ")} to ${moved!.upstream}`,
    ...reading ? toOutlooks(ledger, reading, now).map((outlook) => describeWindow(outlook, now)) : [],
    ...conversation ? describeSession((await readReport(ledger, "upstream", { conversation })).total) : [],
  ].filter(Boolean).join(" · ");
}

/** Prints one line for Claude Code's status bar. That shows only standard output, so a failure goes there too. */
export async function statusline(): Promise<void> {
  let line: string;
  try {
    const conversation = await readSessionId();
    using ledger = openLedger(readPrices({ remembers: true }));
    line = await toLine(ledger, conversation) || "thinkthrough: no usage yet";
  } catch (error) {
    line = `thinkthrough: ${(error as Error).message}`;
  }
  console.log(printable(line));
}
