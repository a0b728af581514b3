import { resolve } from "node:path";
import { toPlainRows } from "../../ledger/plain_rows.ts";
import { type Grouping, readReport } from "../../ledger/report.ts";
import { toTable } from "../../ledger/table.ts";
import { describeNothing, openLedger, parseSelection, type SelectionFlags } from "../ledger_access.ts";

export interface UsageFlags extends SelectionFlags {
  by: Grouping;
  json?: boolean;
  csv?: boolean;
  html?: string;
}

const COUNTED: Partial<Record<Grouping, string>> = { miss: "cache misses", error: "errors" };

export async function usage(flags: UsageFlags): Promise<void> {
  using ledger = openLedger();
  const selection = parseSelection(ledger, flags);
  if (flags.html) {
    if (resolve(flags.html) === ledger.path) throw new Error("--html names the ledger itself. Choose another file.");
    const { toStaticPage } = await import("../../ledger/page/page.ts");
    await Deno.writeTextFile(flags.html, await toStaticPage(ledger, selection));
    return console.log(`Wrote ${flags.html}`);
  }

  const report = await readReport(ledger, flags.by, selection);
  if (flags.json) {
    console.log(JSON.stringify({ total: report.total, rows: toPlainRows(report) }, null, 2));
  } else if (flags.csv) {
    console.log((await import("../../ledger/csv.ts")).toCsv(report).trimEnd());
  } else if (report.rows.length > 0) {
    console.log(toTable(report));
  } else {
    console.log(describeNothing(ledger, selection, COUNTED[flags.by] ?? "requests"));
  }
}
