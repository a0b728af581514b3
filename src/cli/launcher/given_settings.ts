// Claude Code takes only the last `--settings`, so the launcher's must be merged with the user's.

import { mkdirSync, rmSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { readIfPresent } from "../../auth/private_file.ts";
import { newId } from "../../protocol/ids.ts";
import { isObject, type JsonObject, tryParseJson } from "../../util/json.ts";

/** Objects are merged and lists joined, as between Claude Code's own sources. Otherwise, the user's value wins. */
function merge(ours: unknown, theirs: unknown): unknown {
  if (Array.isArray(ours) && Array.isArray(theirs)) return [...theirs, ...ours];
  if (!isObject(ours) || !isObject(theirs)) return theirs;
  return { ...ours, ...Object.fromEntries(Object.keys(theirs).map((key) => [key, merge(ours[key], theirs[key])])) };
}

function readQuietly(path: string): string {
  try {
    return readIfPresent(path) ?? "";
  } catch {
    return ""; // Claude Code is given the path, and says what is wrong with it.
  }
}

/** The `--settings` among Claude Code's arguments. Disposing of it removes the file that it may have made. */
export class GivenSettings implements Disposable {
  /** Empty if the user gave none, and absent if they cannot be read. */
  readonly values: JsonObject | undefined = {};
  #otherArgs: string[] = [];
  #file: string | undefined;
  #mergedFile: string | undefined;

  constructor(private args: string[]) {
    let given: string | undefined;
    const end = args.includes("--") ? args.indexOf("--") : args.length;
    for (let n = 0; n < args.length; n++) {
      if (n < end && args[n].startsWith("--settings=")) given = args[n].slice("--settings=".length);
      else if (n + 1 < end && args[n] === "--settings") given = args[++n];
      else this.#otherArgs.push(args[n]);
    }
    if (given === undefined) return;
    this.#file = given.trimStart().startsWith("{") ? undefined : resolve(given);
    const values = tryParseJson(this.#file ? readQuietly(this.#file) : given);
    this.values = isObject(values) ? values : undefined;
  }

  /**
   * The arguments with our settings under the user's, or as they were if that cannot be done. With `privateFolder`,
   * ours hold a secret, and go into a file there.
   */
  argsWith(ours: JsonObject, privateFolder?: string): string[] {
    if (!this.values) return this.args;
    const { modelPicker = ours.modelPicker } = this.values;
    const json = JSON.stringify({ ...merge(ours, this.values) as JsonObject, modelPicker });
    const folder = this.#file ? dirname(this.#file) : privateFolder;
    if (!folder) return ["--settings", json, ...this.#otherArgs];
    // A file's secrets must not show in the list of processes, and its permission rules count from its folder.
    const path = join(folder, `.${newId("thinkthrough")}.json`);
    try {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      Deno.writeTextFileSync(path, json, { createNew: true, mode: 0o600 });
    } catch {
      return this.args;
    }
    return ["--settings", this.#mergedFile = path, ...this.#otherArgs];
  }

  [Symbol.dispose](): void {
    if (this.#mergedFile) rmSync(this.#mergedFile, { force: true });
  }
}
