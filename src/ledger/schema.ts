import type { DatabaseSync } from "node:sqlite";

/** Marks the file as a ledger: "ttlg" in ASCII. */
const APPLICATION_ID = 0x74746c67;

/** Step n takes a ledger from version n to n + 1. A released step never changes. */
const MIGRATIONS = [
  `CREATE TABLE requests (
    time INTEGER NOT NULL, -- milliseconds since the epoch
    message_id TEXT NOT NULL,
    conversation_id TEXT NOT NULL,
    agent_id TEXT,
    route TEXT NOT NULL,
    requested_model TEXT NOT NULL,
    model TEXT NOT NULL,
    effort TEXT,
    outcome TEXT NOT NULL,
    status INTEGER NOT NULL,
    error TEXT,
    first_token_ms INTEGER,
    duration_ms INTEGER NOT NULL,
    input_tokens INTEGER, -- NULL, here and below, if the upstream did not report the count
    cache_read_input_tokens INTEGER,
    cache_creation_input_tokens INTEGER,
    output_tokens INTEGER,
    thinking_tokens INTEGER,
    web_searches INTEGER
  ) STRICT`,

  // The table is made anew to give it a key, since SQLite may renumber rows that have none. With the legacy setting,
  // a user's own views go on naming the new table.
  `PRAGMA legacy_alter_table = ON;
  ALTER TABLE requests RENAME TO requests_1;
  PRAGMA legacy_alter_table = OFF;
  CREATE TABLE requests (
    time INTEGER NOT NULL, -- milliseconds since the epoch
    message_id TEXT NOT NULL,
    conversation_id TEXT NOT NULL,
    agent_id TEXT,
    route TEXT NOT NULL,
    requested_model TEXT NOT NULL,
    model TEXT NOT NULL,
    effort TEXT,
    outcome TEXT NOT NULL, -- completed, failed, cancelled or interrupted
    status INTEGER NOT NULL, -- 0 if it was interrupted
    error TEXT,
    first_token_ms INTEGER,
    duration_ms INTEGER NOT NULL,
    input_tokens INTEGER, -- NULL, here and below, if it is unknown or there is none
    cache_read_input_tokens INTEGER,
    cache_creation_input_tokens INTEGER,
    output_tokens INTEGER,
    thinking_tokens INTEGER,
    web_searches INTEGER,
    id INTEGER PRIMARY KEY, -- in the order in which requests ended
    purpose TEXT,
    upstream TEXT,
    transport TEXT,
    bytes_sent INTEGER,
    project TEXT, -- as the request itself names it; see projects
    service_tier TEXT,
    quota TEXT, -- these four are JSON, as in the usage record
    passed_over TEXT,
    withheld TEXT,
    dropped_reasoning TEXT,
    fingerprint TEXT, -- JSON, for a turn that the cache could hold
    miss_cause TEXT,
    missed_tokens INTEGER,
    cache_write_1h_tokens INTEGER
  ) STRICT;
  INSERT INTO requests SELECT *, rowid, NULL, route, 'http',
    NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL FROM requests_1;
  DROP TABLE requests_1;
  CREATE INDEX cacheable_turns ON requests (conversation_id, agent_id) WHERE fingerprint IS NOT NULL;
  CREATE INDEX quotas ON requests (upstream, time) WHERE quota IS NOT NULL;

  -- The first folder that a conversation has named. It stands for those of its requests that name none.
  CREATE TABLE projects (conversation_id TEXT PRIMARY KEY, project TEXT NOT NULL) STRICT, WITHOUT ROWID;

  -- Requests that have not ended. The process that serves one holds a lock on the file that owner names.
  CREATE TABLE running (
    message_id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    time INTEGER NOT NULL,
    conversation_id TEXT NOT NULL,
    agent_id TEXT,
    requested_model TEXT NOT NULL,
    purpose TEXT NOT NULL,
    project TEXT
  ) STRICT;

  -- Sums of the requests up to the highest last_id, from which reports are made. They can always be made again.
  CREATE TABLE summaries (
    quarter INTEGER, conversation_id TEXT, agent_id TEXT, purpose TEXT, project TEXT, upstream TEXT, route TEXT,
    model TEXT, effort TEXT, service_tier TEXT, input_above INTEGER, miss_cause TEXT, failure TEXT,
    first_id INTEGER, last_id INTEGER PRIMARY KEY, first_time INTEGER, last_time INTEGER,
    requests INTEGER, input_tokens REAL, cache_read_input_tokens REAL, cache_creation_input_tokens REAL,
    output_tokens REAL, thinking_tokens REAL, visible_tokens REAL, thinking_unreported INTEGER,
    usage_unreported INTEGER, web_searches REAL, missed_tokens REAL, cache_write_1h_tokens REAL
  ) STRICT;
  CREATE INDEX summaries_by_time ON summaries (quarter);
  CREATE INDEX summaries_by_conversation ON summaries (conversation_id);
  CREATE TRIGGER after_delete AFTER DELETE ON requests BEGIN DELETE FROM summaries; END;
  CREATE TRIGGER after_update AFTER UPDATE ON requests BEGIN DELETE FROM summaries; END`,
];

export const VERSION = MIGRATIONS.length;

/** The ledger's version, 0 if the file is empty. Throws if it is another program's, or from a later release. */
export function readVersion(db: DatabaseSync): number {
  const { application_id, user_version, tables } = db.prepare(
    "SELECT *, (SELECT count(*) FROM sqlite_schema) AS tables FROM pragma_application_id, pragma_user_version",
  ).get() as Record<string, number>;
  if (application_id !== APPLICATION_ID && tables > 0) throw new Error("it is another program's database");
  if (user_version > VERSION) throw new Error("it was written by a later release of thinkthrough");
  return user_version;
}

/** Makes all of the work's changes or none, while no other process writes. */
export function inTransaction(db: DatabaseSync, work: () => void): void {
  db.exec("BEGIN IMMEDIATE");
  try {
    work();
    db.exec("COMMIT");
  } finally {
    if (db.isTransaction) db.exec("ROLLBACK");
  }
}

/** Brings the ledger to a version. Several processes may try at once. */
export function migrate(db: DatabaseSync, version = VERSION): void {
  const isCurrent = readVersion(db) === version;
  // With NORMAL, a commit outlives the process without waiting for the disk.
  db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
  if (isCurrent) return;
  inTransaction(db, () => {
    for (const step of MIGRATIONS.slice(readVersion(db), version)) db.exec(step);
    db.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${version}`);
  });
}
