import { join } from "node:path";
import { assert } from "@std/assert";
import { CLIENT_KEY } from "./proxy.ts";
import { isWindows, platformPackage, type Sandbox } from "./sandbox.ts";
import type { Json } from "./script.ts";

export const CLAUDE_FOLDER = await platformPackage("@anthropic-ai/claude-code", "2.1.358");
export const QUIET = { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" };

export function headless(prompt: string, tools = "Read,Edit,Bash"): string[] {
  return ["-p", prompt, "--output-format", "json", "--allowedTools", tools];
}

export function proxyVariables(url: string): Record<string, string> {
  return { ANTHROPIC_BASE_URL: url, ANTHROPIC_AUTH_TOKEN: CLIENT_KEY, ANTHROPIC_MODEL: "gpt-5.5" };
}

/** Runs the real Claude Code against a proxy, and returns its JSON result. */
export async function runClaudeCode(sandbox: Sandbox, url: string, args: string[], env = {}): Promise<Json> {
  const { stdout, stderr } = await sandbox.spawn([join(CLAUDE_FOLDER, isWindows ? "claude.exe" : "claude"), ...args], {
    ...proxyVariables(url),
    ...QUIET,
    ...env,
  }).done;
  assert(stdout.startsWith("{"), stdout + stderr);
  return JSON.parse(stdout);
}

/** The lines of the main transcripts. */
export function transcript({ home }: Sandbox): Json[] {
  const projects = join(home, ".claude/projects");
  const [project] = Deno.readDirSync(projects);
  return [...Deno.readDirSync(join(projects, project.name))]
    .filter(({ name }) => name.endsWith(".jsonl"))
    .flatMap(({ name }) => Deno.readTextFileSync(join(projects, project.name, name)).trim().split("\n"))
    .map((line) => JSON.parse(line));
}
