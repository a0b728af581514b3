// `deno task install`: bundles the CLI with all its packages, and writes a `thinkthrough` command that runs the bundle.
// Its argument, if it has one, is the flag that swaps the @std packages for the stand-ins.

import { homedir } from "node:os";
import { basename, delimiter, join, resolve } from "node:path";
import { KEEP_COMPILED_CODE } from "../src/cli/idle_heap.ts";
import { quote } from "../src/cli/shell.ts";
import { env } from "../src/config/environment.ts";

const isWindows = Deno.build.os === "windows";
const RUN = `run -q -A --no-config --no-npm --no-remote --unstable-no-legacy-abort ${KEEP_COMPILED_CODE}`;

/** The folder that `deno install` uses. */
function binFolder(): string {
  const given = (env("DENO_INSTALL_ROOT") ?? "~/.deno").replace(/^~(?=[\\/]|$)/, () => homedir());
  const root = resolve(env("INIT_CWD") ?? ".", given);
  return basename(root) === "bin" ? root : join(root, "bin");
}

function runOrThrow(program: string, args: string[]): string {
  const { success, stdout } = new Deno.Command(program, { args, stderr: "inherit" }).outputSync();
  if (!success) throw new Error(`${basename(program)} ${args[0]} has failed.`);
  return new TextDecoder().decode(stdout).trim();
}

/**
 * Each lazy import becomes a file of its own, so a command loads only what it uses. Those files are named by their
 * content. Earlier ones are left, because a proxy that is still running may yet load them. Returns the entry.
 */
function bundleInto(folder: string): string {
  Deno.mkdirSync(folder, { recursive: true });
  const draft = Deno.makeTempDirSync({ dir: folder });
  try {
    runOrThrow(Deno.execPath(), [
      "bundle",
      "-q",
      ...Deno.args,
      "--code-splitting",
      "--outdir",
      draft,
      "src/cli/main.ts",
    ]);
    const parts = [...Deno.readDirSync(draft)].map(({ name }) => name).filter((name) => name !== "main.js");
    for (const name of [...parts, "main.js"]) Deno.renameSync(join(draft, name), join(folder, name));
  } finally {
    Deno.removeSync(draft, { recursive: true });
  }
  return join(folder, "main.js");
}

/** It prefers the Deno that installs it, which is not on the PATH if it came from `npx`. */
function toScript(entry: string): string {
  const deno = Deno.execPath();
  if (!isWindows) {
    return `#!/bin/sh\ndeno=${quote(deno)}\n[ -x "$deno" ] || deno=deno\nexec "$deno" ${RUN} ${quote(entry)} "$@"\n`;
  }
  return `@setlocal\r\n@if exist "${deno}" (set "DENO=${deno}") else (set DENO=deno)\r\n@"%DENO%" ${RUN} "${entry}" %*\r\n`;
}

try {
  const bin = binFolder();
  const command = join(bin, isWindows ? "thinkthrough.cmd" : "thinkthrough");
  // `deno uninstall` removes a folder of this name with the command.
  const script = toScript(bundleInto(join(bin, ".thinkthrough")));
  Deno.writeTextFileSync(`${command}.draft`, script, { mode: 0o755 });
  Deno.renameSync(`${command}.draft`, command);
  console.log(
    `Installed thinkthrough ${runOrThrow(command, ["--version"])} as ${command}. It does not need this folder.`,
  );
  if (Deno.args.length > 0) {
    console.log(
      "It has the stand-ins from tests/offline in place of @std. Install again where JSR answers to swap them.",
    );
  }
  if (!env("PATH")?.split(delimiter).some((folder) => resolve(folder) === bin)) console.log(`Add ${bin} to your PATH.`);
} catch (error) {
  console.error(`Cannot install thinkthrough: ${(error as Error).message}`);
  Deno.exitCode = 1;
}
