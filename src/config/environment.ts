import { dirname, join, resolve } from "node:path";
import { tidy } from "../util/tidy.ts";

export function env(name: string): string | undefined {
  return tidy(Deno.env.get(name));
}

export function userHome(): string {
  const home = Deno.build.os === "windows" ? env("USERPROFILE") : env("HOME");
  if (!home) throw new Error("HOME is not set. Set it, or both THINKTHROUGH_HOME and CODEX_HOME.");
  return home;
}

function folder(variable: string, name: string): string {
  const path = env(variable) ?? `~/${name}`;
  return /^~([\\/]|$)/.test(path) ? join(userHome(), path.slice(1)) : resolve(path);
}

/** The only folders that `serve` reads and writes. */
export function folders(): { home: string; codexHome: string } {
  return { home: folder("THINKTHROUGH_HOME", ".thinkthrough"), codexHome: folder("CODEX_HOME", ".codex") };
}

// `deno task start` runs this file to learn what to allow. In a permission list, a comma is written twice.
if (import.meta.main) {
  const { home, codexHome } = folders();
  const linked = await Deno.realPath(join(codexHome, "auth.json")).then(dirname, () => codexHome);
  console.log([...new Set([home, codexHome, linked])].map((path) => path.replaceAll(",", ",,")).join());
}
