// What makes Claude Code show what the ledger knows. It is given for one run, so no settings file is edited.

import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Prices } from "../ledger/prices.ts";
import { readPrices } from "./ledger_access.ts";
import { ownCommand } from "./own_command.ts";
import { quoteForPosix } from "./shell.ts";
import { claudeFolder } from "./claude_folder.ts";

/**
 * Gives Claude Code the standard prices of these models, which it would take for Claude's. It heeds the flag only with
 * CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST=1. `args` are the user's own, and a flag among them wins.
 */
export async function priceFlags(
  models: string[],
  args: string[],
  prices: Prices = readPrices({ remembers: true }),
): Promise<string[]> {
  if (args.some((arg) => /^--managed-settings(=|$)/.test(arg))) return [];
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
    join(claudeFolder(), "settings.json"),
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

/**
 * The `statusLine` setting that runs `thinkthrough statusline`, unless the user's settings have one. `command` is the
 * words that start this program.
 */
export function statusLineSetting(command: string[] = ownCommand()): { type: "command"; command: string } | undefined {
  if (settingsFiles(Deno.cwd()).some(setsStatusLine)) return undefined;
  // Claude Code runs it in a POSIX shell, which on Windows is Git Bash.
  return { type: "command", command: [...command, "statusline"].map(quoteForPosix).join(" ") };
}
