import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { folders } from "../config/environment.ts";
import { KEEP_COMPILED_CODE } from "./idle_heap.ts";

/** Deno's own arguments. Only Linux tells them; elsewhere, the deno.json beside the entry has to do. */
function runtimeArguments(): string[] {
  if (Deno.build.os !== "linux") return [];
  return readFileSync("/proc/self/cmdline", "utf8").split("\0").slice(0, -1 - Deno.args.length);
}

/** The flags with which this process finds its modules, as they hold in any folder. */
function moduleFlags(): string[] {
  return runtimeArguments().flatMap((word, n, words) => {
    if (word === "--no-config") return word;
    const [, flag, value = words[n + 1]] = word.match(/^(--import-map|--config|--lock)(?:=(.+))?$/s) ?? [];
    if (!flag || value.startsWith("-")) return [];
    return `${flag}=${/^\w{2,}:/.test(value) ? value : resolve(value)}`;
  });
}

/** The words that run this program again, be it a binary, a bundle, a package or a checkout. */
export function ownCommand(entry = Deno.mainModule): string[] {
  if (Deno.build.standalone) return [Deno.execPath()];
  const flags = [KEEP_COMPILED_CODE, ...moduleFlags()];
  const has = (pattern: RegExp): boolean => flags.some((flag) => pattern.test(flag));
  // A package or a bundle must not take the settings of the folder in which it is run.
  if (!/^file:.*\.ts$/.test(entry) && !has(/^--(no-)?config/)) flags.push("--no-config");
  // Without a lock file, Deno takes twice as long to find the packages. A bundle has them inside.
  if (!has(/^--lock/) && !entry.endsWith(".js")) flags.push(`--lock=${join(folders().home, "deno.lock")}`);
  return [Deno.execPath(), "run", "-qA", ...flags, entry.startsWith("file:") ? fileURLToPath(entry) : entry];
}
