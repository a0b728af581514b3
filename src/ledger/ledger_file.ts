import { rmSync, statSync } from "node:fs";
import { DatabaseSync, type StatementSync } from "node:sqlite";
import { toPortable } from "../protocol/ids.ts";
import type { Arrival, UsageRecord } from "../server/usage_record.ts";
import { diagnose, isCacheable, RECENT_TURNS, type StoredTurn } from "./cache_miss.ts";
import { INSERT, toValues } from "./columns.ts";
import { isPresent } from "./presence.ts";
import { inTransaction, migrate } from "./schema.ts";
import { summarize } from "./summaries.ts";

/** How long a report, or a proxy that is starting or stopping, waits for another process. */
export const BUSY_MS = 2000;

/** Nothing is known of the upstream that such a request went to, or of how long it ran. */
const INSERT_INTERRUPTED = `
  INSERT INTO requests (time, message_id, conversation_id, agent_id, requested_model, purpose, project, model, route,
    outcome, status, duration_ms)
  SELECT time, message_id, conversation_id, agent_id, requested_model, purpose, project, requested_model, 'unknown',
    'interrupted', 0, 0
  FROM running WHERE owner = ? ORDER BY time`;

/** The processes that have died and left running requests behind. */
export function deadOwners(db: DatabaseSync, path: string): string[] {
  const owners = db.prepare("SELECT DISTINCT owner FROM running").all().map(({ owner }) => String(owner));
  return owners.filter((owner) => !isPresent(path, owner));
}

/** What tells one file from another that later has its name. */
function identityOf(path: string): bigint | undefined {
  return statSync(path, { bigint: true, throwIfNoEntry: false })?.ino;
}

/** The ledger's database, open for writing. SQLite keeps its latest rows in two more files beside it. */
export class LedgerFile {
  #db: DatabaseSync;
  #statements = new Map<string, StatementSync>();
  #identities: Map<string, bigint | undefined>;

  /** `busyMs` is how long a write waits for another process. */
  constructor(private path: string, busyMs: number) {
    this.#db = new DatabaseSync(path, { timeout: busyMs });
    try {
      migrate(this.#db);
      this.#recordInterrupted();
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

  /** `isShown` says that the request has a row as a running one, which this one replaces. */
  insert(record: UsageRecord, isShown = false): void {
    if (isShown) {
      return inTransaction(this.#db, () => {
        this.insert(record);
        this.dropRunning([record.id]);
      });
    }
    const miss = isCacheable(record) ? diagnose(record, () => this.#recentTurns(record)) : undefined;
    this.#noteProject(record.conversationId, record.project);
    this.#prepare(INSERT).run(...toValues(record, miss));
  }

  /** Only a backend knows the conversation of a request with no session id, so until it ends, it is one by itself. */
  addRunning(owner: string, arrivals: Arrival[]): void {
    inTransaction(this.#db, () => {
      for (const { id, at, sessionId, requestedModel, traits: { agentId, purpose, project } } of arrivals) {
        const time = Math.round(Date.now() - (performance.now() - at));
        const conversationId = sessionId ? toPortable(sessionId) : id;
        this.#noteProject(conversationId, project);
        this.#prepare("INSERT INTO running VALUES (?, ?, ?, ?, ?, ?, ?, ?)")
          .run(id, owner, time, conversationId, agentId, requestedModel, purpose, project);
      }
    });
  }

  dropRunning(ids: string[]): void {
    for (const id of ids) this.#prepare("DELETE FROM running WHERE message_id = ?").run(id);
  }

  /** Adds up to `most` of the latest rows to the sums from which reports are made. */
  summarize(most: number): void {
    summarize(this.#db, most);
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

  #prepare(sql: string): StatementSync {
    if (!this.#statements.has(sql)) this.#statements.set(sql, this.#db.prepare(sql));
    return this.#statements.get(sql)!;
  }

  #recentTurns({ conversationId, agentId, purpose }: UsageRecord): StoredTurn[] {
    return this.#prepare(RECENT_TURNS).all(conversationId, agentId, purpose) as unknown as StoredTurn[];
  }

  #noteProject(conversationId: string, project: string | null): void {
    if (project) this.#prepare("INSERT OR IGNORE INTO projects VALUES (?, ?)").run(conversationId, project);
  }

  #recordInterrupted(): void {
    for (const owner of deadOwners(this.#db, this.path)) {
      inTransaction(this.#db, () => {
        this.#prepare(INSERT_INTERRUPTED).run(owner);
        this.#prepare("DELETE FROM running WHERE owner = ?").run(owner);
      });
    }
  }
}
