// Tells whether the process behind a running request is alive. It holds a lock on a file of its own, which the system
// releases however the process ends. Unlike a process id, that also holds between containers.

import { existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";

function folderOf(ledgerPath: string): string {
  return `${ledgerPath}-running`;
}

export function isPresent(ledgerPath: string, name: string): boolean {
  try {
    using file = Deno.openSync(join(folderOf(ledgerPath), name));
    return !file.tryLockSync(false);
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return false;
    throw error;
  }
}

/** This process's file. It is made when it is first needed. */
export class Presence {
  #name = crypto.randomUUID();
  #path: string;
  #file: Deno.FsFile | undefined;

  constructor(private ledgerPath: string) {
    this.#path = join(folderOf(ledgerPath), this.#name);
  }

  /** Makes sure that the file is there and locked, and gives its name. Those of dead processes are cleared away. */
  claim(): string {
    if (this.#file && existsSync(this.#path)) return this.#name;
    this.close();
    const folder = folderOf(this.ledgerPath);
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    for (const name of readdirSync(folder)) {
      if (!isPresent(this.ledgerPath, name)) rmSync(join(folder, name), { force: true });
    }
    this.#file = Deno.openSync(this.#path, { create: true, write: true });
    this.#file.lockSync(true);
    // Another process may have cleared it away just before it was locked.
    return this.claim();
  }

  close(): void {
    this.#file?.close();
    this.#file = undefined;
    try {
      rmSync(this.#path, { force: true });
    } catch {
      // A file with no lock counts for nothing.
    }
  }
}
