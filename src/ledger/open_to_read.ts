import { existsSync } from "node:fs";
import { DatabaseSync, type SQLInputValue } from "node:sqlite";
import { BUSY_MS, deadOwners, LedgerFile } from "./ledger_file.ts";
import { inTransaction, migrate, readVersion, VERSION } from "./schema.ts";
import { countUnsummed } from "./summaries.ts";

/** With more requests than this in no summary, it is quicker to sum them once than for every report. */
const MOST_UNSUMMED = 20_000;

/** Does what a proxy would have done: it migrates the file, records interrupted requests, and adds to the sums. */
function bringUpToDate(path: string): void {
  const file = new LedgerFile(path, BUSY_MS);
  try {
    file.summarize(Infinity);
  } finally {
    file.close();
  }
}

function connect(path: string): DatabaseSync {
  return new DatabaseSync(path, { readOnly: true, timeout: BUSY_MS });
}

/** 0 if there is no ledger yet. */
function versionAt(path: string): number {
  if (!existsSync(path)) return 0;
  using db = connect(path);
  return readVersion(db);
}

/** Whether the file can be written, and no other process has it open. */
function isFree(path: string): boolean {
  try {
    using db = new DatabaseSync(path);
    db.exec("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT");
    return true;
  } catch {
    return false;
  }
}

/** A ledger in memory, of the latest version, with the rows of the file if there is one. */
function copyOf(path?: string): DatabaseSync {
  const copy = new DatabaseSync(":memory:");
  if (path) {
    using db = connect(path);
    db.exec("BEGIN");
    migrate(copy, readVersion(db));
    const rows = db.prepare("SELECT * FROM requests");
    rows.setReturnArrays(true);
    const insert = copy.prepare(`INSERT INTO requests VALUES (${rows.columns().map(() => "?")})`);
    inTransaction(copy, () => {
      for (const row of rows.iterate()) insert.run(...row as unknown as SQLInputValue[]);
    });
  }
  migrate(copy);
  return copy;
}

/** Opens the ledger, in the latest version, for reading. Where there is no file, it is empty. */
export function openToRead(path: string): DatabaseSync {
  const version = versionAt(path);
  if (version === 0) return copyOf();
  // A proxy of an earlier release may be running, and could write no more rows after a migration.
  if (version < VERSION && !isFree(path)) return copyOf(path);
  if (version < VERSION) bringUpToDate(path);
  const db = connect(path);
  try {
    if (countUnsummed(db) > MOST_UNSUMMED || deadOwners(db, path).length > 0) bringUpToDate(path);
  } catch {
    // A ledger that is locked or read-only can be read as it is.
  }
  return db;
}
