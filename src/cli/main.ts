/**
 * The `thinkthrough` command. Run it with `--help` for its commands and their options.
 *
 * @module
 */

import { isTokenizerWorker } from "../tokens/worker.ts";
import { run } from "./program.ts";
import { catchStopSignals, saveLogins } from "./signals.ts";

/**
 * The proxy watches `request.signal` for clients that leave. Without --unstable-no-legacy-abort, Deno then warns of
 * a behaviour that does not affect it, and would do so over Claude Code's screen.
 */
function dropLegacyAbortWarning(): void {
  const { warn } = console;
  console.warn = (...data) => String(data[0]).includes("--unstable-no-legacy-abort") || warn(...data);
}

// In a bundle, this file is also the entry of the tokenizer's worker.
if (import.meta.main && !isTokenizerWorker) {
  dropLegacyAbortWarning();
  catchStopSignals();
  try {
    Deno.exitCode = await run(Deno.args);
  } catch (error) {
    console.error(`thinkthrough: ${error instanceof Error ? error.message : error}`);
    Deno.exitCode = 1;
  }
  await saveLogins();
  // Only for what still holds the process: `Deno.exit` can deadlock with an OpenTelemetry export that is under way.
  Deno.unrefTimer(setTimeout(() => Deno.exit(), 100));
}
