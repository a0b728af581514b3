import { stringify } from "csv-stringify/sync";
import { printable } from "../util/text.ts";
import type { Report } from "./report.ts";

/** Model names come from clients, so a cell that a spreadsheet would run as a formula is escaped. */
export function toCsv({ rows, total }: Report, by: string): string {
  const columns = [{ key: "key", header: by }, ...Object.keys(total)];
  const records = rows.map((row) => ({ ...row, key: printable(row.key).trim() }));
  return stringify(records, { header: true, columns, escape_formulas: true, quoted_match: /;/ });
}
