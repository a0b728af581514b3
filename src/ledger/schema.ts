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
];

/** The ledger's version, 0 if the file is empty. Throws if it is another program's, or from a later release. */
export function readVersion(db: DatabaseSync): number {
  const { application_id, user_version, tables } = db.prepare(
    "SELECT *, (SELECT count(*) FROM sqlite_schema) AS tables FROM pragma_application_id, pragma_user_version",
  ).get() as Record<string, number>;
  if (application_id !== APPLICATION_ID && tables > 0) throw new Error("it is another program's database");
  if (user_version > MIGRATIONS.length) throw new Error("it was written by a later release of thinkthrough");
  return user_version;
}

/** Brings the ledger to the latest version. Several processes may try at once. */
export function migrate(db: DatabaseSync): void {
  const isCurrent = readVersion(db) === MIGRATIONS.length;
  // With NORMAL, a commit outlives the process without waiting for the disk.
  db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
  if (isCurrent) return;
  db.exec("BEGIN IMMEDIATE");
  for (const step of MIGRATIONS.slice(readVersion(db))) db.exec(step);
  db.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${MIGRATIONS.length}; COMMIT`);
}
