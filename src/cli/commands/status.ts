import type { ProxyFlags } from "../../config/settings.ts";
import { wholeInput } from "../../server/usage_record.ts";
import { toJson } from "../../ledger/plain_rows.ts";
import { type Outlook, readOutlooks } from "../../ledger/quota.ts";
import { readReport, type Report } from "../../ledger/report.ts";
import { RUNNING_COLUMNS } from "../../ledger/request_table.ts";
import { readRunning, type RunningRequest } from "../../ledger/requests.ts";
import { toText } from "../../ledger/table.ts";
import * as say from "../../ledger/wording.ts";
import { alignColumns, printable } from "../../util/text.ts";
import { openLedger } from "../ledger_access.ts";
import { readLiveQuotas } from "../live_quota.ts";

export interface StatusFlags extends ProxyFlags {
  json?: boolean;
}

const RECENT_MS = 5 * 3_600_000;
const BAR_WIDTH = 20;

function toBar({ used_percent }: Outlook): string {
  const filled = Math.round(Math.min(used_percent ?? 0, 100) / 100 * BAR_WIDTH);
  return "█".repeat(filled).padEnd(BAR_WIDTH, "░");
}

function describeQuotas(outlooks: Outlook[], now: number): string {
  if (outlooks.length === 0) return say.NO_QUOTA;
  const rows = outlooks.map((outlook) => [
    printable(outlook.upstream),
    outlook.window,
    toBar(outlook),
    say.quotaUsed(outlook),
    say.quotaOutlook(outlook, now).join("; "),
  ]);
  return alignColumns(rows, [true, true, true, false, true]);
}

function describeRecent({ total }: Report): string {
  if (total.requests === 0) return "No requests in the last 5 hours.";
  const tokens = `${say.roughly(wholeInput(total))} input, ${say.roughly(total.output_tokens)} output`;
  const parts = [say.plural(total.requests, "request"), total.usage_unreported < total.requests && tokens];
  return `Last 5 hours: ${[...parts, say.costInWords(total)].filter(Boolean).join(", ")}.`;
}

function describeRunning(running: RunningRequest[]): string {
  return running.length > 0 ? `Running now:\n${toText(RUNNING_COLUMNS, running)}` : say.NOTHING_RUNS;
}

/** Shows what is left of the quota, and what is using it. It sends nothing to a model. */
export async function status(flags: StatusFlags): Promise<void> {
  const fresh = await readLiveQuotas(flags, (message) => console.error(`thinkthrough: ${printable(message)}`));
  using ledger = openLedger();
  const now = Date.now();
  const quota = readOutlooks(ledger, now, fresh);
  const recent = await readReport(ledger, "upstream", { since: now - RECENT_MS });
  const running = readRunning(ledger);
  if (flags.json) return console.log(toJson({ quota, last_5_hours: recent.total, running }, 2));
  console.log([describeQuotas(quota, now), describeRecent(recent), describeRunning(running)].join("\n\n"));
}
