import { assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { dirname } from "node:path";
import { CLAUDE_FOLDER, headless, QUIET } from "../support/claude_code.ts";
import { startPlan } from "../support/plan.ts";
import { CLI, createSandbox, isWindows, type Sandbox } from "../support/sandbox.ts";
import { call, reasoning, text } from "../support/script.ts";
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
  assertMatch(stderr, /2 requests, 840 input, .* 1,036 output, of which 326 thinking\n$/);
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
      `printf '%s|' "$@" $ANTHROPIC_DEFAULT_OPUS_MODEL $ANTHROPIC_DEFAULT_HAIKU_MODEL; exit 7`,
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
