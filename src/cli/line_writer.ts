import { within } from "../util/abortable.ts";
import { sleep } from "../util/sleep.ts";

const GATHER_MS = 20;
const MAX_WAITING_LENGTH = 2 ** 20;
const LAST_WRITE_MS = 500;

/**
 * Prints lines without ever waiting for their reader. `console.log` would stop the whole server while a pipe is full.
 * Lines that find no room are counted, and the count is printed in their place.
 */
export class LineWriter {
  #waiting = "";
  #dropped = 0;
  #writing: Promise<void> | undefined;

  constructor(private output: { write(bytes: Uint8Array): Promise<number> }) {}

  print = (line: string): void => {
    if (this.#waiting.length < MAX_WAITING_LENGTH) this.#waiting += `${line}\n`;
    else this.#dropped++;
    this.#writing ??= this.#writeAll();
  };

  /** Waits, but only briefly, for the lines that are still to be written. */
  async finish(): Promise<void> {
    if (this.#writing) await within(LAST_WRITE_MS, this.#writing);
  }

  async #writeAll(): Promise<void> {
    while (this.#waiting) {
      await sleep(GATHER_MS);
      const note = this.#dropped > 0
        ? `thinkthrough: ${this.#dropped} lines are left out, as nothing read them.\n`
        : "";
      const bytes = new TextEncoder().encode(this.#waiting + note);
      this.#waiting = "";
      this.#dropped = 0;
      try {
        for (let done = 0; done < bytes.length;) done += await this.output.write(bytes.subarray(done));
      } catch {
        // The reader has gone, and there is nobody left to tell.
      }
    }
    this.#writing = undefined;
  }
}
