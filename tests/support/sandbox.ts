import { createRequire } from "node:module";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { assert } from "@std/assert";
import { KEEP_COMPILED_CODE } from "../../src/cli/idle_heap.ts";
import { CLIENT_KEY, clientOf, until } from "./proxy.ts";
import { serveLocally } from "./upstream.ts";

export const ROOT = fileURLToPath(new URL("../../", import.meta.url));
export const isWindows = Deno.build.os === "windows";

/** Children use the same @std packages, and the same cache of modules, as this process. */
const isOffline = import.meta.resolve("@std/assert").startsWith("file:");
export const STD_FLAGS = isOffline ? [`--import-map=${join(ROOT, "tests/offline/import_map.json")}`] : [];
const info = new Deno.Command(Deno.execPath(), { args: ["info", "--json", "--no-config"] }).outputSync();
const PASSED_ON = ["JSR_URL", "NPM_CONFIG_REGISTRY", "SystemRoot"];
const DENO_ENV = {
  DENO_DIR: JSON.parse(new TextDecoder().decode(info.stdout)).denoDir,
  DENO_NO_UPDATE_CHECK: "1",
  THINKTHROUGH_STD: isOffline ? "offline" : "jsr",
  NO_COLOR: "1",
  ...Object.fromEntries(Object.entries(Deno.env.toObject()).filter(([name]) => PASSED_ON.includes(name))),
};

/** Runs Deno on the project in this process's own environment, which may be needed to download a package. */
export function denoTool(tool: string, ...args: string[]): void {
  const command = new Deno.Command(Deno.execPath(), { args: [tool, "-q", ...STD_FLAGS, ...args], cwd: ROOT });
  const { success, stderr } = command.outputSync();
  assert(success, new TextDecoder().decode(stderr));
}

denoTool("cache", "src/cli/main.ts");

export const CLI = [
  Deno.execPath(),
  "run",
  "-q",
  ...STD_FLAGS,
  KEEP_COMPILED_CODE,
  "-A",
  join(ROOT, "src/cli/main.ts"),
];

export function findProgram(...names: string[]): string | undefined {
  const folders = [...Deno.env.get("PATH")!.split(delimiter), "/usr/sbin"];
  return folders.flatMap((folder) => names.map((name) => join(folder, name))).find(exists);
}

export function exists(path: string): boolean {
  try {
    return Boolean(Deno.statSync(path));
  } catch {
    return false;
  }
}

/** The folder of a program's npm package for this platform. It is downloaded on first use. */
export async function platformPackage(name: string, version: string): Promise<string> {
  const platform = `${isWindows ? "win32" : Deno.build.os}-${Deno.build.arch === "aarch64" ? "arm64" : "x64"}`;
  const specifier = `npm:${name}-${platform}@${version}/package.json`;
  await import(specifier, { with: { type: "json" } });
  return dirname(createRequire(import.meta.url).resolve(`${name}-${platform}/package.json`));
}

/** A scratch home and working folder, in which programs run with a cleared environment. */
export function createSandbox() {
  const home = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "thinkthrough test " }));
  const work = join(home, "work");
  Deno.mkdirSync(work);
  const children: Deno.ChildProcess[] = [];
  const nowhere = serveLocally(() => new Response(null, { status: 503 }));
  const baseEnv = {
    ...DENO_ENV,
    HOME: home,
    USERPROFILE: home,
    PATH: isWindows ? Deno.env.get("PATH")! : "/usr/bin:/bin",
    // So that no test can reach the real sign-in server.
    THINKTHROUGH_AUTH_URL: nowhere.url,
  };

  function spawn([command, ...args]: string[], env: Record<string, string> = {}, stdin: "null" | "piped" = "null") {
    const pipes = { stdin, stdout: "piped", stderr: "piped" } as const;
    const child = new Deno.Command(command, { args, cwd: work, clearEnv: true, env: { ...baseEnv, ...env }, ...pipes })
      .spawn();
    children.push(child);
    const output = { stdout: "", stderr: "" };
    const drained = (["stdout", "stderr"] as const).map(async (name) => {
      for await (const text of child[name].pipeThrough(new TextDecoderStream())) output[name] += text;
    });
    const done = Promise.all([child.status, ...drained]).then(([{ code }]) => ({ code, ...output }));
    let hasEnded = false;
    done.then(() => hasEnded = true);
    return {
      child,
      output,
      done,
      async waitFor(pattern: RegExp) {
        await until(() => hasEnded || pattern.test(output.stdout));
        assert(pattern.test(output.stdout), `No ${pattern} in: ${output.stdout}${output.stderr}`);
        return output.stdout.match(pattern)!;
      },
    };
  }

  return {
    home,
    work,
    /** A server that answers nothing but 503. */
    nowhere: nowhere.url,
    spawn,
    ledger: join(home, ".thinkthrough/ledger.sqlite"),
    cli: (args: string[], env?: Record<string, string>) => spawn([...CLI, ...args], env).done,
    async serve(args: string[], env: Record<string, string> = {}, command = [...CLI, "serve"]) {
      const process = spawn([...command, "--port", "0", ...args], { THINKTHROUGH_API_KEY: CLIENT_KEY, ...env });
      const [, url] = await process.waitFor(/listening on (\S+)\s/);
      return { ...process, ...clientOf(url) };
    },
    write(path: string, content: string | Uint8Array, mode = 0o600) {
      Deno.mkdirSync(dirname(join(home, path)), { recursive: true });
      Deno.writeFileSync(join(home, path), typeof content === "string" ? new TextEncoder().encode(content) : content, {
        mode,
      });
      return join(home, path);
    },
    read: (path: string) => Deno.readTextFileSync(join(home, path)),
    async [Symbol.asyncDispose]() {
      await Promise.all(children.map(async (child) => {
        const force = setTimeout(() => child.kill("SIGKILL"), 3000);
        await child[Symbol.asyncDispose]();
        clearTimeout(force);
      }));
      await nowhere[Symbol.asyncDispose]();
      await Deno.remove(home, { recursive: true });
    },
  };
}

export type Sandbox = ReturnType<typeof createSandbox>;
