import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import type { UsageRecord } from "../server/usage_record.ts";
import { LedgerFile } from "./ledger_file.ts";

/** How long a report, or a proxy that is starting or stopping, waits for another process. */
export const BUSY_MS = 2000;
/** How long a running proxy waits, once. Every stream waits with it. */
const BRIEF_BUSY_MS = 100;
const RETRY_MS = 200;
const CHECKPOINT_MS = 1000;
/** Rows that follow each other closer than this share one look at whether the file is still in its place. */
const LOOK_MS = 5;
const MAX_BACKLOG = 10_000;

/** Whether it is the row that SQLite has refused, and not the file that is at fault. */
function isRefusedRow(error: unknown): boolean {
  return error instanceof TypeError || /cannot store|constraint failed|too big|cannot be bound/.test(String(error));
}

/**
 * Writes a row for each request. It never throws: rows that cannot be written wait in memory and are tried again
 * five times a second, and `warn` hears once of the trouble and once of its end.
 */
export class Ledger {
  #file: LedgerFile | undefined;
  #backlog: UsageRecord[] = [];
  #lost = 0;
  #isFailing = false;
  #lookedAt = -Infinity;
  #retry: ReturnType<typeof setTimeout> | undefined;
  #checkpoint: ReturnType<typeof setTimeout> | undefined;

  constructor(private path: string, private warn: (message: string) => void) {
    this.#flush(BUSY_MS);
  }

  /** The row is committed when this returns, unless the ledger is failing. */
  add(record: UsageRecord): void {
    if (this.#backlog.length < MAX_BACKLOG) this.#backlog.push(record);
    else this.#lost++;
    this.#flush(this.#isFailing ? 0 : BRIEF_BUSY_MS);
  }

  close(): void {
    if (this.#backlog.length > 0) this.#flush(BUSY_MS);
    clearTimeout(this.#retry);
    clearTimeout(this.#checkpoint);
    const lost = this.#lost + this.#backlog.length;
    if (lost > 0) this.warn(`${lost} requests are missing from the ledger ${this.path}.`);
    this.#closeFile();
  }

  #flush(busyMs: number): void {
    let written = 0;
    try {
      const file = this.#openFile(busyMs);
      for (; written < this.#backlog.length; written++) this.#insert(file, this.#backlog[written]);
      if (busyMs !== BRIEF_BUSY_MS) file.setBusyMs(BRIEF_BUSY_MS);
      if (written > 0) this.#checkpoint ??= this.#later(CHECKPOINT_MS, () => this.#makeFileWhole());
      if (this.#isFailing) this.warn(`The ledger ${this.path} can be written again.`);
      this.#isFailing = false;
    } catch (error) {
      this.#fail(error as Error);
    }
    this.#backlog.splice(0, written);
  }

  #openFile(busyMs: number): LedgerFile {
    const now = performance.now();
    const isLookDue = now - this.#lookedAt > LOOK_MS;
    if (isLookDue) this.#lookedAt = now;
    if (isLookDue && this.#file?.isGone) {
      this.warn(`The ledger ${this.path} was moved or deleted. Later requests go into a new one there.`);
      this.#closeFile();
    }
    if (!this.#file) mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
    return this.#file ??= new LedgerFile(this.path, busyMs);
  }

  #insert(file: LedgerFile, record: UsageRecord): void {
    try {
      file.insert(record);
    } catch (error) {
      if (!isRefusedRow(error)) throw error;
      this.#lost++;
      this.warn(`The ledger has refused the row of ${record.id}: ${(error as Error).message}.`);
    }
  }

  #fail({ message }: Error): void {
    this.#closeFile();
    if (!this.#isFailing) {
      this.warn(
        `Cannot write the ledger ${this.path}: ${message}. Requests go on, and the file is left as it is. ` +
          "The waiting rows are written once it is unlocked, has room or is moved away.",
      );
    }
    this.#isFailing = true;
    this.#retry ??= this.#later(RETRY_MS, () => {
      this.#retry = undefined;
      if (this.#backlog.length > 0) this.#flush(0);
    });
  }

  /** So that a ledger that is moved or copied while the proxy rests has all its rows. */
  #makeFileWhole(): void {
    this.#checkpoint = undefined;
    try {
      this.#file?.checkpoint();
    } catch (error) {
      this.#fail(error as Error);
    }
  }

  #closeFile(): void {
    try {
      this.#file?.close();
    } catch {
      // Its committed rows are safe, and the next write meets the cause again.
    }
    this.#file = undefined;
  }

  #later(ms: number, callback: () => void): ReturnType<typeof setTimeout> {
    const timer = setTimeout(callback, ms);
    Deno.unrefTimer(timer);
    return timer;
  }
}
