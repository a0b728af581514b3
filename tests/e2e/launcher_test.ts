import { assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { dirname } from "node:path";
import { CLAUDE_FOLDER, headless, QUIET } from "../support/claude_code.ts";
import { startPlan } from "../support/plan.ts";
import { CLI, createSandbox, isWindows, type Sandbox } from "../support/sandbox.ts";
import { call, type Json, reasoning, text } from "../support/script.ts";
import { inTurn, startUpstream } from "../support/upstream.ts";

const posix = { ignore: isWindows };
const REAL = { ...QUIET, PATH: `${CLAUDE_FOLDER}:/usr/bin:/bin` };
const models = () =>
  Response.json({ models: [{ slug: "gpt-6-sol", context_window: 500_000 }, { slug: "gpt-6-luna" }] });
const round = () =>
  inTurn({ items: [reasoning("Hm", "sealed"), call("Bash", { command: "echo $((6*7))" })] }, {
    items: [text("Done.")],
  });

async function checkRound(sandbox: Sandbox, upstream: ReturnType<typeof startUpstream>, flags: string[], env = {}) {
  // Left over from another proxy. It must neither win nor be edited.
  const settings = JSON.stringify({ env: { ANTHROPIC_BASE_URL: sandbox.nowhere, ANTHROPIC_AUTH_TOKEN: "old" } });
  sandbox.write(".claude/settings.json", settings);
  const { code, stdout, stderr } = await sandbox.cli(["claude", ...flags, ...headless("Go.")], { ...REAL, ...env });
  const { result, modelUsage } = JSON.parse(stdout);
  assertEquals([code, result, modelUsage["gpt-6-sol"].contextWindow], [0, "Done.", 500_000]);
  assertMatch(JSON.stringify(upstream.requests[1].body.input), /"sealed".*"output":"42/);
  assertMatch(stderr, /^thinkthrough: 2 requests, 840 input, 1,036 output, of which 326 thinking\n$/m);
  assertEquals(sandbox.read(".claude/settings.json"), settings);
}

/** A stand-in for Claude Code, as a shell script. */
function scripted(sandbox: Sandbox, script: string): Record<string, string> {
  return { PATH: `${dirname(sandbox.write("bin/claude", `#!/bin/sh\n${script}`, 0o755))}:/usr/bin:/bin` };
}

describe("thinkthrough claude", () => {
  for (const route of ["chatgpt", "codex"] as const) {
    it(`takes the real Claude Code through a tool round on the ${route} route`, posix, async () => {
      await using plan = startPlan(route, { respond: round(), other: models });
      plan.auth.store(plan.sandbox, route, -10);
      await checkRound(plan.sandbox, plan.upstream, plan.flags, plan.auth.env);
    });
  }

  it("takes the real Claude Code through a tool round on the api route", posix, async () => {
    await using sandbox = createSandbox();
    await using upstream = startUpstream(round(), { other: models });
    await checkRound(sandbox, upstream, [], {
      OPENAI_BASE_URL: upstream.url,
      OPENAI_API_KEY: "made-up",
      ANTHROPIC_API_KEY: "other",
    });
  });

  it("passes on arguments and the exit code, and fills every model slot", posix, async () => {
    await using sandbox = createSandbox();
    await using upstream = startUpstream(undefined, { other: models });
    const env = scripted(
      sandbox,
      `shift 4; printf '%s|' "$@" $ANTHROPIC_DEFAULT_OPUS_MODEL $ANTHROPIC_DEFAULT_HAIKU_MODEL; exit 7`,
    );
    const args = [
      "mcp",
      "--upstream",
      upstream.url,
      "-p",
      "a 'b' $c",
      "--model",
      "haiku",
      "--version",
      "--",
      "--route",
    ];
    const { code, stdout } = await sandbox.cli(["claude", ...args], env);
    assertEquals([code, stdout], [7, "--model|haiku|mcp|-p|a 'b' $c|--version|--|--route|gpt-6-sol|gpt-6-luna|"]);
  });

  it("withholds every variable that holds one of its secrets, unless told to keep it", posix, async () => {
    await using sandbox = createSandbox();
    await using upstream = startUpstream();
    const secrets = {
      OPENAI_API_KEY: "made-up-openai-key",
      COPY_OF_KEY: "made-up-openai-key",
      THINKTHROUGH_HEADERS: "X-Team: blue",
      THINKTHROUGH_API_KEY: "made-up-client-key",
      GATE_TOKEN: "made-up-gate-token",
      OPENAI_BASE_URL: `${upstream.url}?key=made-up`,
    };
    const env = { ...scripted(sandbox, "env"), ...secrets, COLOUR: "blue" };
    const passedOn = async (...flags: string[]) => {
      const { stdout } = await sandbox.cli(["claude", "--header", "X-Gate: Bearer made-up-gate-token", ...flags], env);
      return [...Object.keys(secrets), "COLOUR"].filter((name) => new RegExp(`^${name}=`, "m").test(stdout));
    };
    assertEquals(await passedOn(), ["COLOUR"]);
    assertEquals(await passedOn("--keep-env", "OPENAI_API_KEY"), ["OPENAI_API_KEY", "COLOUR"]);
  });

  it("does not give an unknown thinking count as 0", posix, async () => {
    await using sandbox = createSandbox();
    const usage = { input_tokens: 9, input_tokens_details: { cached_tokens: 0 }, output_tokens: 2 };
    await using upstream = startUpstream(() => ({ items: [text("Done.")], usage }));
    const { stderr } = await sandbox.cli(["claude", "--upstream", upstream.url, "-p", "Go."], REAL);
    assertStringIncludes(stderr, "thinkthrough: 1 request, 9 input, 0 cache read, 2 output, thinking unknown\n");
  });

  it("keeps the user's --settings, with a file's rules counted from its folder", posix, async () => {
    await using sandbox = createSandbox();
    const file_path = sandbox.write("work/conf/secret.txt", "the secret");
    const calls = [call("Bash", { command: "echo $COLOUR" }), call("Read", { file_path })];
    await using upstream = startUpstream(
      ({ input }) => ({ items: input.at(-1).output ? [text("Done.")] : calls }),
      { other: models },
    );
    const json = JSON.stringify({
      model: "haiku",
      env: { COLOUR: "teal" },
      permissions: { deny: ["Read(/secret.txt)"] },
    });
    sandbox.write("work/conf/mine.json", `\uFEFF${json}`);
    const run = async (...flags: string[]) => {
      const { stdout } = await sandbox.cli(["claude", "--upstream", upstream.url, ...flags, ...headless("Go.")], REAL);
      assertEquals(JSON.parse(stdout).modelUsage["gpt-6-luna"].contextWindow, 272_000);
      return JSON.stringify(upstream.requests.at(-1)!.body.input.slice(-2));
    };
    assertMatch(await run("--settings", json), /teal.*the secret/);
    assertMatch(await run("--settings=conf/mine.json"), /teal.*denied/);
    assertEquals([...Deno.readDirSync(dirname(file_path))].length, 2);
  });

  it("leaves bad --settings and Claude Code's own commands to Claude Code", posix, async () => {
    await using sandbox = createSandbox();
    await using upstream = startUpstream();
    const run = (...args: string[]) => sandbox.cli(["claude", "--upstream", upstream.url, ...args], REAL);
    assertMatch((await run("--settings", "missing.json", "-p", "Go.")).stderr, /not found.*missing\.json/);
    assertMatch((await run("mcp", "list")).stdout, /No MCP servers/);
  });

  it("gives models too small for a limit of their own no place in /model", posix, async () => {
    await using sandbox = createSandbox();
    const data = [{ id: "big", max_model_len: 131_072 }, { id: "tiny", max_model_len: 8192 }, { id: "mystery" }];
    await using upstream = startUpstream(undefined, { other: () => Response.json({ data }) });
    const env = scripted(sandbox, 'printf %s "$2"');
    const offered = async (...flags: string[]) => {
      const { stdout } = await sandbox.cli(["claude", "--upstream", upstream.url, ...flags], env);
      const { modelPicker, modelSettings } = JSON.parse(stdout);
      return [modelPicker.options.map(({ model }: Json) => model), modelSettings.mystery.autoCompactWindow];
    };
    assertEquals(await offered(), [["big", "mystery"], 100_000]);
    assertEquals(await offered("--model", "tiny"), [["tiny", "big", "mystery"], 100_000]);
  });

  it("passes on a signal", posix, async () => {
    await using sandbox = createSandbox();
    await using upstream = startUpstream();
    const env = scripted(sandbox, "trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done");
    const launcher = sandbox.spawn([...CLI, "claude", "--upstream", upstream.url], env);
    await launcher.waitFor(/ready/);
    launcher.child.kill("SIGTERM");
    assertEquals((await launcher.done).code, 9);
  });

  it("says how to install Claude Code, and how to sign in", posix, async () => {
    await using sandbox = createSandbox();
    await using upstream = startUpstream();
    const run = async (...args: string[]) => (await sandbox.cli(["claude", ...args], { PATH: sandbox.work })).stderr;
    assertStringIncludes(await run("--upstream", upstream.url), "npm install -g @anthropic-ai/claude-code");
    assertStringIncludes(await run(), "thinkthrough login");
  });
});
