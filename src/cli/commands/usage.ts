import { resolve } from "node:path";
import { type Grouping, readReport } from "../../ledger/report.ts";
import { toTable } from "../../ledger/table.ts";
import { parsePeriod } from "../period.ts";
import { ledgerPath } from "../../config/settings.ts";

export interface UsageFlags {
  by: Grouping;
  since?: string;
  until?: string;
  json?: boolean;
  csv?: boolean;
  html?: string;
}

export async function usage(flags: UsageFlags): Promise<void> {
  const path = ledgerPath();
  const period = parsePeriod(flags);
  if (flags.html) {
    if (resolve(flags.html) === path) throw new Error("--html names the ledger itself. Choose another file.");
    const { toPage } = await import("../../ledger/page.ts");
    await Deno.writeTextFile(flags.html, toPage(readReport(path, "day", period), readReport(path, "effort", period)));
    return console.log(`Wrote ${flags.html}`);
  }

  const report = readReport(path, flags.by, period);
  if (flags.json) {
    const rows = report.rows.map(({ key, ...sums }) => ({ [flags.by]: key, ...sums }));
    console.log(JSON.stringify({ total: report.total, rows }, null, 2));
  } else if (flags.csv) {
    console.log((await import("../../ledger/csv.ts")).toCsv(report, flags.by).trimEnd());
  } else {
    const when = flags.since || flags.until ? "in this period" : "yet";
    console.log(report.rows.length > 0 ? toTable(report, flags.by) : `No requests are recorded ${when} in ${path}.`);
  }
}
