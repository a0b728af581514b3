import type { DatabaseSync, SQLInputValue } from "node:sqlite";
import { openToRead } from "./open_to_read.ts";
import { Prices } from "./prices.ts";

type Parameters = Record<string, SQLInputValue>;

/** A piece of SQL, and the values that it names. */
export interface Query {
  sql: string;
  parameters: Parameters;
}

/** The ledger as it is at one moment, with the prices for its rows. Where there is no file, it is empty. */
export class LedgerReader implements Disposable {
  #db: DatabaseSync;

  constructor(readonly path: string, readonly prices: Prices = new Prices()) {
    this.#db = this.#explain(() => openToRead(path));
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
