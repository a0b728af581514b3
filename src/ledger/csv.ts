import { stringify } from "csv-stringify/sync";
import { printable } from "../util/text.ts";
import { toPlainRows } from "./plain_rows.ts";
import type { Report } from "./report.ts";

/** Model and folder names come from clients, so a cell that a spreadsheet would run as a formula is escaped. */
export function toCsv(report: Report): string {
  const rows = toPlainRows(report);
  const columns = Object.keys(rows[0] ?? { [report.by]: null, ...report.total });
  const cast = { string: (text: string): string => printable(text).trim() };
  return stringify(rows, { header: true, columns, cast, escape_formulas: true, quoted_match: /;/ });
}
