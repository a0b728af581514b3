// `/model` saves its choice in the user's settings.json, where plain `claude` would find a model that it cannot use.
// Claude Code cannot be told to save it elsewhere, so the launcher moves it.

import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { readIfPresent } from "../../auth/private_file.ts";
import { newId } from "../../protocol/ids.ts";
import { kindOf } from "../../protocol/proxy_error.ts";
import { isObject, type JsonObject, tryParseJson } from "../../util/json.ts";
import { onDefaultChosen } from "./default_hook.ts";
import { CLAUDE_NAME, type LaunchModels } from "./models.ts";
import { claudeFolder } from "../claude_folder.ts";

const POLL_MS = 250;

interface Snapshot {
  text: string;
  values: JsonObject;
}

/** A symbolic link stays one, and no lock file is left in Claude Code's folder. */
function replaceFile(path: string, text: string): void {
  const target = Deno.realPathSync(path);
  const draft = `${target}.${newId("draft")}`;
  Deno.writeTextFileSync(draft, text, { mode: Deno.statSync(target).mode ?? undefined });
  try {
    Deno.renameSync(draft, target);
  } catch {
    // A file that is mounted alone into a container cannot be replaced, only rewritten.
    Deno.removeSync(draft);
    Deno.writeTextFileSync(target, text);
  }
}

/** While it lasts, it takes each model that this launch saves out of settings.json, and has it remembered. */
export class ModelWatch implements AsyncDisposable {
  #folder = claudeFolder();
  #path = join(this.#folder, "settings.json");
  /** The file as it last was with the user's own model, and as it was at the last look. */
  #theirs: Snapshot = { text: "{}\n", values: {} };
  #lastText: string | undefined;
  /** A command explains one change at most, so those up to this time no longer count. */
  #handledUntil = Date.now();
  #looking: Promise<void> = Promise.resolve();
  #timer = setInterval(() => this.#queue(() => this.#look(false)), POLL_MS);
  #hasWarned = false;
  #hook = onDefaultChosen(() => this.#queue(() => this.models.remember(undefined)));

  constructor(private models: LaunchModels, private warn: (message: string) => void) {
    this.#queue(() => void (this.#theirs = this.#read() ?? this.#theirs));
  }

  /** The hooks that Claude Code must be given. */
  get hooks(): JsonObject {
    return this.#hook.hooks;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    clearInterval(this.#timer);
    await this.#hook[Symbol.asyncDispose]();
    await this.#queue(() => this.#look(true));
  }

  #queue(step: () => void | Promise<void>): Promise<void> {
    return this.#looking = this.#looking.then(step).catch((error) => {
      if (!this.#hasWarned) {
        this.warn(`thinkthrough: cannot keep /model's choice out of ${this.#path} (${kindOf(error)}).`);
      }
      this.#hasWarned = true;
    });
  }

  /** Nothing while the file is missing or is being written. */
  #read(): Snapshot | undefined {
    const text = readIfPresent(this.#path) ?? "";
    const values = tryParseJson(text);
    return isObject(values) ? { text, values } : undefined;
  }

  /** It acts on a change at its second look, by when Claude Code has also noted the command behind it. */
  async #look(isLast: boolean): Promise<void> {
    const now = this.#read();
    const hasSettled = isLast || now?.text === this.#lastText;
    this.#lastText = now?.text;
    if (!now || !hasSettled) return;
    const model = typeof now.values.model === "string" ? now.values.model : undefined;
    const hasChanged = model !== this.#theirs.values.model;
    const isOurs = hasChanged && this.#wasChosenHere(model);
    if (hasChanged) this.#handledUntil = Date.now();
    if (!isOurs) return void (this.#theirs = now);

    const restored = JSON.stringify({ ...now.values, model: this.#theirs.values.model }, null, 2);
    const isAsBefore = isDeepStrictEqual(JSON.parse(restored), this.#theirs.values);
    replaceFile(this.#path, isAsBefore ? this.#theirs.text : `${restored}\n`);
    await this.models.remember(model);
  }

  /** A Claude name, or the default, may as well have been chosen in a plain `claude` that runs at the same time. */
  #wasChosenHere(model: string | undefined): boolean {
    const isOffered = model !== undefined && this.models.offers(model);
    if (isOffered && !CLAUDE_NAME.test(model)) return true;
    const command = this.#lastCommand();
    return command === `/model ${model ?? "default"}`.toLowerCase() || (command === "/model" && (isOffered || !model));
  }

  /** The latest `/model` in Claude Code's history of prompts, if it is new and was typed in this folder. */
  #lastCommand(): string | undefined {
    const lines = readIfPresent(join(this.#folder, "history.jsonl"))?.split("\n");
    const entry = tryParseJson(lines?.findLast((line) => line.includes('"display":"/model')) ?? "");
    const isOurs = isObject(entry) && entry.project === Deno.cwd() && Number(entry.timestamp) > this.#handledUntil;
    return isOurs ? String(entry.display).trim().replace(/\s+/g, " ").toLowerCase() : undefined;
  }
}
