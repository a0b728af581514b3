import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import type { UsageRecord } from "../server/usage_record.ts";
import { forEachCount } from "../translate/usage.ts";
import { migrate } from "./schema.ts";

/** How long a write waits for another process. Every stream waits with it. */
export const BUSY_MS = 2000;
const MAX_BACKLOG = 10_000;

const COLUMNS: Record<string, (record: UsageRecord) => SQLInputValue> = {
  time: (r) => r.time,
  message_id: (r) => r.id,
  conversation_id: (r) => r.conversationId,
  agent_id: (r) => r.agentId,
  route: (r) => r.route,
  requested_model: (r) => r.requestedModel,
  model: (r) => r.model,
  effort: (r) => r.effort,
  outcome: (r) => r.outcome,
  status: (r) => r.status,
  error: (r) => r.error,
  first_token_ms: (r) => r.firstTokenMs && Math.round(r.firstTokenMs),
  duration_ms: (r) => Math.round(r.durationMs),
  ...forEachCount((field) => (r: UsageRecord) => r.usage[field]),
  web_searches: (r) => r.webSearches,
};
const READERS = Object.values(COLUMNS);
const INSERT = `INSERT INTO requests (${Object.keys(COLUMNS)}) VALUES (${READERS.map(() => "?")})`;

/**
 * Writes a row for each request. It never throws: rows that cannot be written wait in memory for the next write,
 * and `warn` hears once of the trouble and once of its end.
 */
export class Ledger {
  #open: { db: DatabaseSync; insert: StatementSync } | undefined;
  #backlog: UsageRecord[] = [];
  #lost = 0;
  #isFailing = false;

  constructor(private path: string, private warn: (message: string) => void) {
    this.#flush();
  }

  /** The row is committed when this returns. */
  add(record: UsageRecord): void {
    if (this.#backlog.length < MAX_BACKLOG) this.#backlog.push(record);
    else this.#lost++;
    this.#flush();
  }

  close(): void {
    if (this.#backlog.length > 0) this.#flush();
    const lost = this.#lost + this.#backlog.length;
    if (lost > 0) this.warn(`${lost} requests are missing from the ledger ${this.path}.`);
    this.#open?.db.close();
    this.#open = undefined;
  }

  #flush(): void {
    let db = this.#open?.db;
    let written = 0;
    try {
      if (!this.#open) {
        // While the ledger is failing, a lock that is held for long must not slow every request.
        db = new DatabaseSync(this.path, { timeout: this.#isFailing ? 0 : BUSY_MS });
        migrate(db);
        this.#open = { db, insert: db.prepare(INSERT) };
      }
      for (const record of this.#backlog) {
        this.#open.insert.run(...READERS.map((read) => read(record)));
        written++;
      }
      if (!this.#isFailing) return;
      this.#open.db.exec(`PRAGMA busy_timeout = ${BUSY_MS}`);
      this.#isFailing = false;
      this.warn(`The ledger ${this.path} can be written again.`);
    } catch (error) {
      this.#open = undefined;
      db?.close();
      if (!this.#isFailing) {
        this.warn(
          `Cannot write the ledger ${this.path}: ${(error as Error).message}. Requests go on, and the file is left ` +
            "as it is. Free some space or move the file away, and the waiting rows are written.",
        );
      }
      this.#isFailing = true;
    } finally {
      this.#backlog.splice(0, written);
    }
  }
}
