import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import type { Arrival, ArrivalListener, UsageRecord } from "../server/usage_record.ts";
import { BUSY_MS, LedgerFile } from "./ledger_file.ts";
import { Presence } from "./presence.ts";

/** How long a running proxy waits, once. Every stream waits with it. */
const BRIEF_BUSY_MS = 100;
const RETRY_MS = 200;
const CHECKPOINT_MS = 1000;
/** Rows that follow each other closer than this share one look at whether the file is still in its place. */
const LOOK_MS = 5;
const MAX_BACKLOG = 10_000;
/** A request is shown as running within this time. Those that end sooner cost no second write. */
const RUNNING_MS = 250;
/** The most rows that a running proxy sums at a time. Every stream waits for that. */
const SUMMED_AT_ONCE = 5000;

/** Whether it is the row that SQLite has refused, and not the file that is at fault. */
function isRefusedRow(error: unknown): boolean {
  return error instanceof TypeError || /cannot store|constraint failed|too big|cannot be bound/.test(String(error));
}

/**
 * Writes a row for each request. It never throws: rows that cannot be written wait in memory and are tried again
 * five times a second, and `warn` hears once of the trouble and once of its end.
 */
export class Ledger implements ArrivalListener {
  #file: LedgerFile | undefined;
  #backlog: UsageRecord[] = [];
  /** Requests in flight that the file does not show yet, by id. */
  #unshown = new Map<string, Arrival>();
  #shown = new Set<string>();
  /** Those that it shows, though the backend has refused them since. */
  #withdrawn: string[] = [];
  #presence: Presence;
  #lost = 0;
  #isFailing = false;
  #lookedAt = -Infinity;
  #retry: ReturnType<typeof setTimeout> | undefined;
  #checkpoint: ReturnType<typeof setTimeout> | undefined;
  #showing: ReturnType<typeof setTimeout> | undefined;

  constructor(private path: string, private warn: (message: string) => void) {
    this.#presence = new Presence(path);
    this.#flush(BUSY_MS);
  }

  begin(arrival: Arrival): void {
    this.#unshown.set(arrival.id, arrival);
    this.#showing ??= this.#later(RUNNING_MS, () => this.#showRunning());
  }

  withdraw(id: string): void {
    this.#unshown.delete(id);
    if (!this.#shown.delete(id)) return;
    this.#withdrawn.push(id);
    this.#flush(0);
  }

  /** The row is committed when this returns, unless the ledger is failing. */
  add(record: UsageRecord): void {
    this.#unshown.delete(record.id);
    if (this.#backlog.length < MAX_BACKLOG) this.#backlog.push(record);
    else {
      this.#lost++;
      this.withdraw(record.id);
    }
    this.#flush(this.#isFailing ? 0 : BRIEF_BUSY_MS);
  }

  close(): void {
    if (this.#hasWaitingRows) this.#flush(BUSY_MS);
    clearTimeout(this.#retry);
    clearTimeout(this.#checkpoint);
    clearTimeout(this.#showing);
    const lost = this.#lost + this.#backlog.length;
    if (lost > 0) this.warn(`${lost} requests are missing from the ledger ${this.path}.`);
    this.#closeFile();
    this.#presence.close();
  }

  get #hasWaitingRows(): boolean {
    return this.#backlog.length + this.#withdrawn.length > 0;
  }

  #flush(busyMs: number): void {
    let written = 0;
    try {
      const file = this.#openFile(busyMs);
      for (; written < this.#backlog.length; written++) this.#insert(file, this.#backlog[written]);
      if (this.#withdrawn.length > 0) file.dropRunning(this.#withdrawn);
      this.#withdrawn.length = 0;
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
      file.insert(record, this.#shown.has(record.id));
    } catch (error) {
      if (!isRefusedRow(error)) throw error;
      this.#lost++;
      this.warn(`The ledger has refused the row of ${record.id}: ${(error as Error).message}.`);
      if (this.#shown.has(record.id)) this.#withdrawn.push(record.id);
    }
    this.#shown.delete(record.id);
  }

  #showRunning(): void {
    this.#showing = undefined;
    if (this.#unshown.size === 0 || this.#isFailing) return;
    try {
      const file = this.#openFile(BRIEF_BUSY_MS);
      file.addRunning(this.#presence.claim(), [...this.#unshown.values()]);
      for (const id of this.#unshown.keys()) this.#shown.add(id);
      this.#unshown.clear();
    } catch (error) {
      this.#fail(error as Error);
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
      if (this.#hasWaitingRows) this.#flush(0);
    });
  }

  /** So that a ledger that is moved or copied while the proxy rests has all its rows. */
  #makeFileWhole(): void {
    this.#checkpoint = undefined;
    try {
      this.#file?.summarize(SUMMED_AT_ONCE);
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
