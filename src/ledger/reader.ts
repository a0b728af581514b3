import { existsSync } from "node:fs";
import { DatabaseSync, type SQLInputValue } from "node:sqlite";
import { BUSY_MS, deadOwners, LedgerFile } from "./ledger_file.ts";
import { Prices } from "./prices.ts";
import { migrate, readVersion, VERSION } from "./schema.ts";
import { countUnsummed } from "./summaries.ts";

/** With more requests than this in no summary, it is quicker to sum them once than for every report. */
const MOST_UNSUMMED = 20_000;

type Parameters = Record<string, SQLInputValue>;

/** A piece of SQL, and the values that it names. */
export interface Query {
  sql: string;
  parameters: Parameters;
}

/** Does what a proxy would have done: it migrates the file, records interrupted requests, and adds to the sums. */
function bringUpToDate(path: string): void {
  const file = new LedgerFile(path, BUSY_MS);
  try {
    file.summarize(Infinity);
  } finally {
    file.close();
  }
}

/** Gives `undefined` if there is no ledger yet. */
function open(path: string): DatabaseSync | undefined {
  if (!existsSync(path)) return undefined;
  using stack = new DisposableStack();
  const db = stack.use(new DatabaseSync(path, { readOnly: true, timeout: BUSY_MS }));
  const version = readVersion(db);
  if (version === 0) return undefined;
  try {
    if (version < VERSION || countUnsummed(db) > MOST_UNSUMMED || deadOwners(db, path).length > 0) bringUpToDate(path);
  } catch (error) {
    // A ledger of this version that is locked or read-only can be read as it is.
    if (version < VERSION) throw error;
  }
  stack.move();
  return db;
}

function openEmpty(): DatabaseSync {
  const db = new DatabaseSync(":memory:");
  migrate(db);
  return db;
}

/** The ledger as it is at one moment, with the prices for its rows. Where there is no file, it is empty. */
export class LedgerReader implements Disposable {
  #db: DatabaseSync;

  constructor(readonly path: string, readonly prices: Prices = new Prices()) {
    this.#db = this.#explain(() => open(path)) ?? openEmpty();
    this.#db.exec("BEGIN");
  }

  /** The rows of a query, which takes those of the parameters that it names. */
  all<Row>(sql: string, parameters: Parameters = {}): Row[] {
    return this.#explain(() => {
      const statement = this.#db.prepare(sql);
      statement.setAllowUnknownNamedParameters(true);
      return statement.all(parameters) as Row[];
    });
  }

  /**
   * Calls back with the columns of each row that the `FROM` and `WHERE` clauses give. As arguments of a function, they
   * come three times as fast as in a result.
   */
  forEach(columns: string[], { sql, parameters }: Query, visit: (values: unknown[]) => void): void {
    this.#db.function("visit", { varargs: true }, (...values) => (visit(values), null));
    this.all(`SELECT count(visit(${columns})) ${sql}`, parameters);
  }

  [Symbol.dispose](): void {
    this.#db.close();
  }

  #explain<T>(read: () => T): T {
    try {
      return read();
    } catch (cause) {
      throw new Error(`Cannot read the ledger ${this.path}: ${(cause as Error).message}.`, { cause });
    }
  }
}
