// Flags that make Claude Code show what the ledger knows. They hold for one run, so no settings are edited.

import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { env } from "../config/environment.ts";
import type { Prices } from "../ledger/prices.ts";
import { readPrices } from "./ledger_access.ts";
import { ownCommand } from "./own_command.ts";

function hasFlag(args: string[], ...flags: string[]): boolean {
  const end = args.indexOf("--");
  return args.slice(0, end < 0 ? undefined : end).some((arg) => flags.includes(arg.split("=")[0]));
}

/**
 * Gives Claude Code the standard prices of these models, which it would take for Claude's. It heeds the flag only with
 * CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST=1. `args` are the user's own, and a flag among them wins.
 */
export async function priceFlags(
  models: string[],
  args: string[],
  prices: Prices = readPrices({ remembers: true }),
): Promise<string[]> {
  if (hasFlag(args, "--managed-settings")) return [];
  const overrides: [string, Record<string, number>][] = [];
  for (const model of new Set(models)) {
    const rates = await prices.ratesFor({ model, service_tier: null, time: Date.now(), input_above: 0 });
    if (!rates) continue;
    const { input, output, cache_read: cacheRead, cache_write: cacheWrite } = rates;
    overrides.push([model, { input, output, cacheRead, cacheWrite }]);
  }
  if (overrides.length === 0) return [];
  return ["--managed-settings", JSON.stringify({ modelPricing: { overrides: Object.fromEntries(overrides) } })];
}

function repositoryRoot(folder: string): string | undefined {
  if (existsSync(join(folder, ".git"))) return folder;
  return dirname(folder) === folder ? undefined : repositoryRoot(dirname(folder));
}

/** The user's, the project's and the local settings. */
function settingsFiles(folder: string): string[] {
  const projects = [folder, repositoryRoot(folder) ?? folder];
  return [
    join(env("CLAUDE_CONFIG_DIR") ?? join(homedir(), ".claude"), "settings.json"),
    ...projects.flatMap((root) => ["settings.json", "settings.local.json"].map((name) => join(root, ".claude", name))),
  ];
}

/** The key is only looked for, so that it counts in whatever form Claude Code can read. */
function setsStatusLine(path: string): boolean {
  try {
    return /"statusLine"\s*:/.test(readFileSync(path, "utf8"));
  } catch {
    return false;
  }
}

/** Claude Code runs the command in a POSIX shell, which on Windows is Git Bash. */
function quoteForShell(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}

/**
 * Makes `thinkthrough statusline` the status line, unless the user has one, gives settings of their own in `args`, or
 * asks for a run with no screen. `command` is the words that start this program.
 */
export function statusLineFlags(args: string[], command: string[] = ownCommand()): string[] {
  if (hasFlag(args, "--settings", "-p", "--print") || settingsFiles(Deno.cwd()).some(setsStatusLine)) return [];
  const statusLine = { type: "command", command: [...command, "statusline"].map(quoteForShell).join(" ") };
  return ["--settings", JSON.stringify({ statusLine })];
}
