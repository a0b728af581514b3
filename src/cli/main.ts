/**
 * The `thinkthrough` command: `serve`, `claude`, `demo`, `login`, `logout`, `doctor` and `usage`.
 * Run it with `--help` for their options.
 *
 * @module
 */

import { isTokenizerWorker } from "../tokens/worker.ts";
import { run } from "./program.ts";

// In a bundle, this file is also the entry of the tokenizer's worker.
if (import.meta.main && !isTokenizerWorker) {
  try {
    Deno.exit(await run(Deno.args));
  } catch (error) {
    console.error(`thinkthrough: ${error instanceof Error ? error.message : error}`);
    Deno.exit(1);
  }
}
