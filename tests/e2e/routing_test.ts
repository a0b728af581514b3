import { assert, assertEquals, assertMatch } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { CLAUDE_USAGE, signed } from "../support/anthropic.ts";
import { CLAUDE_FOLDER, headless, QUIET } from "../support/claude_code.ts";
import { until } from "../support/proxy.ts";
import { KEYS, type Scripts, startThree } from "../support/routed.ts";
import { CLI, createSandbox, isWindows } from "../support/sandbox.ts";
import { call, type Json, reasoning, text, USAGE } from "../support/script.ts";
import { startSignInServer } from "../support/sign_in_server.ts";
import { startSocketUpstream } from "../support/socket_upstream.ts";
import { inTerminal, openLauncher } from "../support/terminal.ts";
import { say, use } from "../support/translate.ts";
import { failure, hello, inTurn } from "../support/upstream.ts";

const CLAUDE_TOKEN = "made-up-claude-login";
const SPENT = failure(429, { type: "usage_limit_reached", message: "Spent.", resets_in_seconds: 3600 });

/** A user with a Claude login and a Codex login. The main agent is Claude, and all else goes to the plan first. */
function startMixed(scripts: Scripts) {
  const three = startThree(scripts);
  const sandbox = three.stack.use(createSandbox());
  const auth = three.stack.use(startSignInServer());
  auth.store(sandbox, "codex");
  const claudeAiOauth = {
    accessToken: CLAUDE_TOKEN,
    refreshToken: "made-up",
    expiresAt: 4e12,
    scopes: ["user:inference"],
  };
  sandbox.write(".claude/.credentials.json", JSON.stringify({ claudeAiOauth }));
  sandbox.write(
    ".claude/settings.json",
    JSON.stringify({ model: "opus", env: { ANTHROPIC_BASE_URL: sandbox.nowhere } }),
  );
  sandbox.write(
    ".thinkthrough/config.toml",
    `upstreams.plan = { route = "codex", url = "${three.plan.url}/codex" }
    upstreams.local = { route = "api", url = "${three.local.url}", api_key_env = "LOCAL_KEY" }
    upstreams.claude = { route = "anthropic", url = "${three.claude.url}" }
    rules = [
      { match = "claude-opus-*", use = ["claude", "plan/gpt-6.2-sol"] },
      { match = "*", use = ["plan", "local/qwen3"] },
    ]`,
  );
  // With a login, Claude Code also calls Anthropic's own hosts, so every such call goes to a server that refuses it.
  const env = {
    ...QUIET,
    ...auth.env,
    LOCAL_KEY: KEYS.local,
    PATH: `${CLAUDE_FOLDER}:/usr/bin:/bin`,
    HTTPS_PROXY: sandbox.nowhere,
  };
  return { ...three, sandbox, env };
}

describe("Claude and Codex in one session of the real Claude Code", { ignore: isWindows }, () => {
  it("a subagent whose quota ends finishes on the next upstream, and the ledger has each one's usage", async () => {
    const task = { description: "Look", prompt: "Look around.", model: "sonnet", run_in_background: false };
    const replies = [[signed("Delegating"), use("toolu_1", "Agent", task)], [signed("Done"), say("All done.")]];
    const bash = (sealed: string, command: string) => ({ items: [reasoning("Hm", sealed), call("Bash", { command })] });
    await using mixed = startMixed({
      claude: () => replies.shift()!,
      plan: inTurn(bash("sealed-by-plan", "echo key=$LOCAL_KEY."), SPENT),
      local: inTurn(bash("sealed-by-local", "echo again"), { items: [text("Helper done.")] }),
    });
    const { sandbox, env, claude, plan, local } = mixed;
    const { stdout, stderr } = await sandbox.cli(["claude", ...headless("Go", "Agent,Bash")], env);
    assertEquals(JSON.parse(stdout).result, "All done.", stderr);
    assertEquals([claude, plan, local].map(({ requests }) => requests.length), [2, 2, 2]);

    const [atClaude, atPlan, atLocal] = [claude, plan, local].map(({ requests }) =>
      JSON.stringify(requests.map(({ headers, body }) => [...headers, body]))
    );
    assertMatch(atClaude, /Helper done/);
    assertMatch(atLocal, /key=\.[^]*sealed-by-local/);
    const found = (seen: string) =>
      [CLAUDE_TOKEN, KEYS.local, "sealed-by-plan", "x-thinkthrough-key"].filter((each) => seen.includes(each));
    assertEquals([atClaude, atPlan, atLocal].map(found), [[CLAUDE_TOKEN], ["sealed-by-plan"], [KEYS.local]]);

    const { rows } = JSON.parse((await sandbox.cli(["usage", "--by", "upstream", "--json"])).stdout);
    const sums = (
      row: Json,
    ) => [row.upstream, [row.input_tokens, row.cache_read_input_tokens, row.output_tokens, row.thinking_tokens]];
    const ofResponses = [USAGE.input_tokens, 0, USAGE.output_tokens, USAGE.output_tokens_details.reasoning_tokens];
    const { input_tokens, cache_read_input_tokens, output_tokens, output_tokens_details } = CLAUDE_USAGE;
    assertEquals(Object.fromEntries(rows.map(sums)), {
      claude: [input_tokens, cache_read_input_tokens, output_tokens, output_tokens_details.thinking_tokens].map((n) =>
        2 * n
      ),
      plan: ofResponses,
      local: ofResponses.map((n) => 2 * n),
    });
    const statusLine = sandbox.spawn([...CLI, "statusline"], {}, "piped");
    await new Blob([stdout]).stream().pipeTo(statusLine.child.stdin);
    assertMatch((await statusLine.done).stdout, /^switched from plan to local/);
    assertMatch((await sandbox.cli(["requests"])).stdout, /plan \(usage_limit_reached\)/);
    assertEquals([...Deno.readDirSync(`${sandbox.home}/.thinkthrough`)].filter(({ name }) => name.startsWith(".")), []);
  });

  it("/model has Claude's models and the plan's, and the status line shows a switch", inTerminal, async () => {
    const overloaded = () => Response.json({ type: "error", error: { type: "overloaded_error" } }, { status: 529 });
    await using mixed = startMixed({ claude: overloaded });
    await using terminal = await openLauncher(mixed.sandbox, [], mixed.env);
    await terminal.enter("Hi there");
    await terminal.waitFor(/Hello[^]*claude.{1,20}plan/);
    await terminal.enter("/model");
    await terminal.waitFor(/Opus[^]*gpt-6\.2-sol/);
    await terminal.press("Escape");
  });
});

describe("the launcher", { ignore: isWindows }, () => {
  it("connects while Claude Code starts, and that socket serves the session", async () => {
    await using sandbox = createSandbox();
    await using auth = startSignInServer();
    auth.store(sandbox, "codex");
    await using upstream = await startSocketUpstream(hello, { route: "codex" });
    const started = sandbox.write("started", "");
    // This `claude` waits until the test has seen the handshake.
    const script = `#!/bin/sh\nwhile [ -e "${started}" ]; do sleep 0.05; done\nexec "${CLAUDE_FOLDER}/claude" "$@"`;
    const PATH = `${sandbox.write("bin/claude", script, 0o755).slice(0, -7)}:/usr/bin:/bin`;
    const running = sandbox.cli(["claude", "--route", "codex", "--upstream", upstream.url, ...headless("Hi")], {
      ...QUIET,
      ...auth.env,
      PATH,
    });
    await until(() => upstream.openSockets() === 1);
    Deno.removeSync(started);
    assert(JSON.parse((await running).stdout).result === "Hello");
    assertEquals([upstream.counts, upstream.frames.length], [{ handshakes: 1, posts: 0 }, 1]);
  });
});
