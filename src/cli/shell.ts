// Lines for the user to paste: into PowerShell on Windows, and into a POSIX shell elsewhere.

import { printable } from "../util/text.ts";
import type { ClientKey } from "./client_key.ts";

const isWindows = Deno.build.os === "windows";

export function quoteForPosix(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** Model names come from the upstream, so they must stay text. */
export function quote(text: string): string {
  if (isWindows) return `'${printable(text).replace(/['‘-‛]/g, "$&$&")}'`;
  return /^[\w./:-]+$/.test(text) ? text : quoteForPosix(printable(text));
}

/** An expression that gives the key, so that the key itself is not printed. */
export function keyExpression(key: ClientKey): string {
  if ("variable" in key) return isWindows ? `$env:${key.variable}` : `"$${key.variable}"`;
  return isWindows ? `(Get-Content ${quote(key.path)})` : `"$(cat ${quote(key.path)})"`;
}

export function joined(...expressions: string[]): string {
  return expressions.join(isWindows ? " + " : "");
}

export function assignment(name: string, expression: string): string {
  return isWindows ? `$env:${name} = ${expression}` : `export ${name}=${expression}`;
}
