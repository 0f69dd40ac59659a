import initSqlJs from "sql.js";

const SQLite = await initSqlJs();

const SCRIPT = /;\s*\S/;

/** One object's SQLite, with the interface that workerd gives it. */
export class Database {
  readonly #sqlite;
  readonly #statements = new Map();

  constructor(image?: Uint8Array) {
    this.#sqlite = new SQLite.Database(image);
    this.#configure();
  }

  get size(): number {
    return this.exec("PRAGMA page_count").one().page_count * 4096;
  }

  exec(query: string, bindings = []) {
    const rows = SCRIPT.test(query) ? this.#runScript(query) : this.#runStatement(query, bindings);
    return Object.assign(rows.values(), {
      toArray: () => rows,
      one() {
        if (rows.length !== 1) throw new Error(`Expected one row, and got ${rows.length}.`);
        return rows[0];
      },
    });
  }

  transaction(work) {
    this.exec("SAVEPOINT work");
    try {
      return work();
    } catch (error) {
      this.exec("ROLLBACK TO work");
      throw error;
    } finally {
      this.exec("RELEASE work");
    }
  }

  /** Whether a statement would write anything. It is tried and undone. */
  wouldWrite(query: string, bindings): boolean {
    if (/^\s*(CREATE|ALTER|DROP)\b/.test(query)) return true;
    const changes = () => this.exec("SELECT total_changes() AS count").one().count;
    const before = changes();
    this.exec("SAVEPOINT trial");
    try {
      this.exec(query, bindings);
      return changes() > before;
    } finally {
      this.exec("ROLLBACK TO trial; RELEASE trial");
    }
  }

  /** The whole file. sql.js opens it afresh to read it, which ends its statements and its settings. */
  image(): Uint8Array {
    const image = this.#sqlite.export().slice();
    this.#statements.clear();
    this.#configure();
    return image;
  }

  close(): void {
    this.#sqlite.close();
  }

  #configure(): void {
    this.#sqlite.run("PRAGMA page_size = 4096; PRAGMA journal_mode = MEMORY; PRAGMA locking_mode = EXCLUSIVE");
  }

  #runScript(script: string) {
    this.#sqlite.run(script);
    return [];
  }

  #runStatement(query: string, bindings) {
    if (!this.#statements.has(query)) this.#statements.set(query, this.#sqlite.prepare(query));
    const statement = this.#statements.get(query);
    statement.bind(bindings.map((value) => (value instanceof ArrayBuffer ? new Uint8Array(value) : (value ?? null))));
    const rows = [];
    while (statement.step()) {
      const row = statement.getAsObject();
      for (const column in row) if (row[column] instanceof Uint8Array) row[column] = row[column].buffer;
      rows.push(row);
    }
    return rows;
  }
}
