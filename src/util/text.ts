/** A client's or upstream's text for one line of a terminal or log: controls and line breaks become escapes. */
export function printable(text: string): string {
  return text.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (char) => `\\u{${char.codePointAt(0)!.toString(16)}}`);
}

/** Sets rows in columns, which only ever widen, so that later rows line up with earlier ones where they can. */
export class ColumnAligner {
  #widths: number[];

  /** `isLeft` says for each column whether it stands to the left. */
  constructor(private isLeft: boolean[]) {
    this.#widths = isLeft.map(() => 0);
  }

  align(rows: string[][]): string {
    this.#widths = this.#widths.map((least, n) => rows.reduce((width, row) => Math.max(width, row[n].length), least));
    const pad = (cell: string, n: number): string => cell[this.isLeft[n] ? "padEnd" : "padStart"](this.#widths[n]);
    return rows.map((row) => row.map(pad).join("  ").trimEnd()).join("\n");
  }
}

/** Rows as aligned columns. Unless `isLeft` says otherwise, the first is to the left and the others to the right. */
export function alignColumns(rows: string[][], isLeft = rows[0].map((_, column) => column === 0)): string {
  return new ColumnAligner(isLeft).align(rows);
}

export function withCommas(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}
