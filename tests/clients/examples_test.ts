import { assertEquals, assertMatch } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { join } from "node:path";
import { proxyVariables, QUIET } from "../support/claude_code.ts";
import { startProxy } from "../support/proxy.ts";
import { runPython, withPython } from "../support/python.ts";
import { createSandbox, denoTool, ROOT, type Sandbox, STD_FLAGS } from "../support/sandbox.ts";
import { call, type Item, reasoning, text } from "../support/script.ts";
import { inTurn } from "../support/upstream.ts";

const PAGE = Deno.readTextFileSync(join(ROOT, "docs/sdks.md"));
const WEATHER = call("weather", { city: "Oslo" });

async function runTypeScript(sandbox: Sandbox, url: string, source: string): Promise<string> {
  const program = [`--config=${join(ROOT, "deno.json")}`, sandbox.write("example.ts", source)];
  denoTool("check", ...program);
  const command = [Deno.execPath(), "run", "-q", "-A", ...STD_FLAGS, ...program];
  const { code, stdout, stderr } = await sandbox.spawn(command, { ...proxyVariables(url), ...QUIET }).done;
  assertEquals(code, 0, stderr);
  return stdout;
}

/** Runs the example under a heading through one round of a tool, and returns what it prints. */
async function runExample(heading: string, run: typeof runTypeScript, toolCall: Item): Promise<string> {
  await using sandbox = createSandbox();
  sandbox.write("work/weather.txt", "It is sunny in Oslo.");
  await using proxy = startProxy(inTurn({ items: [reasoning("Hm", "sealed"), toolCall] }, { items: [text("Sunny.")] }));
  const printed = await run(
    sandbox,
    proxy.url,
    PAGE.match(new RegExp(`## ${heading}\n.*?\`{3}.*?\n(.*?)\`{3}`, "s"))![1],
  );
  assertEquals(proxy.requests.map(({ body }) => body.model), ["gpt-6.2-sol", "gpt-6.2-sol"]);
  assertMatch(JSON.stringify(proxy.requests[1].body.input), /function_call_output.*It is sunny in Oslo/);
  return printed;
}

describe("the example in docs/sdks.md finishes a task with a tool, for", () => {
  it("TypeScript", async () => assertEquals(await runExample("TypeScript", runTypeScript, WEATHER), "Sunny.\n163\n"));

  it("Python", withPython, async () => assertMatch(await runExample("Python", runPython, WEATHER), /^Sunny\.\s+$/));

  it("the Agent SDK", async () => {
    const read = call("Read", { file_path: "weather.txt" });
    assertEquals(await runExample("The Agent SDK", runTypeScript, read), "Sunny.\n");
  });

  it("the AI SDK", async () => assertEquals(await runExample("The AI SDK", runTypeScript, WEATHER), "Sunny.\n"));
});
