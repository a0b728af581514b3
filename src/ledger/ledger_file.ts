import { rmSync, statSync } from "node:fs";
import { DatabaseSync, type SQLInputValue, type StatementSync } from "node:sqlite";
import type { UsageRecord } from "../server/usage_record.ts";
import { forEachCount } from "../translate/usage.ts";
import { migrate } from "./schema.ts";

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

/** What tells one file from another that later has its name. */
function identityOf(path: string): bigint | undefined {
  return statSync(path, { bigint: true, throwIfNoEntry: false })?.ino;
}

/** The ledger's database, open for writing. SQLite keeps its latest rows in two more files beside it. */
export class LedgerFile {
  #db: DatabaseSync;
  #insert: StatementSync;
  #identities: Map<string, bigint | undefined>;

  /** `busyMs` is how long a write waits for another process. */
  constructor(private path: string, busyMs: number) {
    this.#db = new DatabaseSync(path, { timeout: busyMs });
    try {
      migrate(this.#db);
      this.#insert = this.#db.prepare(INSERT);
    } catch (error) {
      this.#db.close();
      throw error;
    }
    this.#identities = new Map(["", "-wal", "-shm"].map((suffix) => [path + suffix, identityOf(path + suffix)]));
  }

  /** Whether its path leads elsewhere or nowhere now. */
  get isGone(): boolean {
    return identityOf(this.path) !== this.#identities.get(this.path);
  }

  setBusyMs(ms: number): void {
    this.#db.exec(`PRAGMA busy_timeout = ${ms}`);
  }

  insert(record: UsageRecord): void {
    this.#insert.run(...READERS.map((read) => read(record)));
  }

  /** Copies the latest rows into the main file, wherever that now is, so that it is whole by itself. */
  checkpoint(): void {
    this.#db.exec("PRAGMA wal_checkpoint(PASSIVE)");
  }

  /** If the main file has gone, the two beside it must go too, or a new ledger would take them for its own. */
  close(): void {
    try {
      if (!this.isGone) return;
      this.checkpoint();
      for (const [path, identity] of this.#identities) if (identityOf(path) === identity) rmSync(path, { force: true });
    } finally {
      this.#db.close();
    }
  }
}
