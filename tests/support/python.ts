import { assertEquals } from "@std/assert";
import { proxyVariables } from "./claude_code.ts";
import { findProgram, type Sandbox } from "./sandbox.ts";

const PYTHON = Deno.env.get("TEST_PYTHON") ?? findProgram("python3");
const probe = ["-I", "-c", "import anthropic.lib.threads"];

/** The options of a test that needs a recent Python SDK: in the Python that `TEST_PYTHON` names, or else in `python3`. */
export const withPython = { ignore: !PYTHON || !new Deno.Command(PYTHON, { args: probe }).outputSync().success };

/** Runs a program against a proxy, and returns what it prints. It must warn of nothing. */
export async function runPython(sandbox: Sandbox, url: string, source: string): Promise<string> {
  const { code, stdout, stderr } = await sandbox.spawn([PYTHON!, "-I", "-c", source], proxyVariables(url)).done;
  assertEquals([code, stderr], [0, ""]);
  return stdout;
}
