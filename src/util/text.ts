/** A client's or upstream's text for one line of a terminal or log: controls and line breaks become escapes. */
export function printable(text: string): string {
  return text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (char) => `\\u{${char.codePointAt(0)!.toString(16)}}`);
}

/** Rows as aligned columns: the first to the left, the others to the right. */
export function alignColumns(rows: string[][]): string {
  const widths = rows[0].map((_, column) => rows.reduce((width, row) => Math.max(width, row[column].length), 0));
  const pad = (cell: string, column: number): string => cell[column === 0 ? "padEnd" : "padStart"](widths[column]);
  return rows.map((row) => row.map(pad).join("  ")).join("\n");
}

export function withCommas(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}
