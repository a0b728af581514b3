import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { dirname, join } from "node:path";
import { priceFlags } from "../../src/cli/claude_flags.ts";
import { Prices } from "../../src/ledger/prices.ts";
import { CHROMIUM, startBrowser, startDashboard } from "../support/browser.ts";
import { CLAUDE_FOLDER, headless, QUIET, runClaudeCode } from "../support/claude_code.ts";
import { startPlan } from "../support/plan.ts";
import { CATALOGUE, prefixModel } from "../support/prefix_model.ts";
import { CLIENT_KEY, until } from "../support/proxy.ts";
import { sql } from "../support/records.ts";
import { createSandbox, isWindows, ROOT, type Sandbox, STD_FLAGS } from "../support/sandbox.ts";
import { call, type Item, type Json, reasoning, search, sse, text, upstreamEvents } from "../support/script.ts";
import { inTerminal, openLauncher } from "../support/terminal.ts";
import { startUpstream } from "../support/upstream.ts";

const MODEL = "gpt-6.2-sol";
const CLAUDE = join(CLAUDE_FOLDER, "claude");

/** A plan that caches by the prefix, uses 5% of its quota for each request, and keeps its own account of them. */
function startCountingPlan(steps: Item[]) {
  const model = prefixModel(({ body, format, tools, text: seen }) => {
    if (tools.has("web_search")) return [search("deno", ["https://deno.com"]), text("Deno 2.9")];
    if (format) return [text('{"title":"Fix the build"}')];
    if (seen.includes("You are a security monitor")) return [text("<severity>0</severity>")];
    if (JSON.stringify(body.input[1]).includes("Look around")) return [text("Helper done.")];
    if (seen.includes("Respond with TEXT ONLY")) return [text(`<summary>${"Much was done. ".repeat(500)}</summary>`)];
    return [reasoning("Hm", ""), steps.shift() ?? text("Done.")];
  });
  const reported: Json[] = [];
  const resetAt = String(Math.round(Date.now() / 1000) + 7200);
  const plan = startPlan("codex", {
    other: ({ path }) => path.includes("models") ? Response.json(CATALOGUE) : new Response(null, { status: 404 }),
    respond(body, request) {
      const script = model.respond(body, request);
      if (script instanceof Response) return script;
      reported.push(Object.assign(script.usage!, { output_tokens_details: { reasoning_tokens: 30 } }));
      const headers = { "x-codex-primary-used-percent": `${reported.length * 5}`, "x-codex-primary-reset-at": resetAt };
      return new Response(sse(upstreamEvents(script)), { headers });
    },
  });
  plan.auth.store(plan.sandbox, "codex");
  return { ...plan, reported };
}

/** The setting that a launcher in the sandbox's working folder would get. */
async function statusLineOf(sandbox: Sandbox, env = {}): Promise<Json | null> {
  const from = (path: string) => JSON.stringify(new URL(`../../src/cli/${path}`, import.meta.url));
  const script = sandbox.write(
    "flags.ts",
    `import { statusLineSetting } from ${from("claude_flags.ts")};
    import { ownCommand } from ${from("own_command.ts")};
    console.log(JSON.stringify(statusLineSetting(ownCommand(${from("main.ts")})) ?? null));`,
  );
  const deno = [Deno.execPath(), "run", "-qA", "--config", join(ROOT, "deno.json"), ...STD_FLAGS];
  return JSON.parse((await sandbox.spawn([...deno, script], env).done).stdout);
}

describe("after sessions of the real Claude Code", () => {
  it("one command, and the page, answer each of the user's questions", { ignore: isWindows }, async () => {
    await using plan = startCountingPlan([
      call("Bash", { command: "python3 -c 'print(1)' || true" }),
      call("ToolSearch", { query: "select:WebSearch", max_results: 1 }),
      call("WebSearch", { query: "deno release" }),
      call("Agent", { description: "Look", prompt: "Look around.", run_in_background: false }),
    ]);
    const { sandbox, reported } = plan;
    const proxy = await plan.serve();
    const [shop, blog] = ["shop", "my blog"].map((name) => dirname(sandbox.write(`${name}/README.md`, "")));
    async function claude(folder: string, prompt: string, ...args: string[]): Promise<Json> {
      const command = ["sh", "-c", 'cd "$0" && exec "$@"', folder, CLAUDE, ...headless(prompt, "WebSearch"), ...args];
      // The last variable has Claude Code make its own permission checks.
      const env = { ANTHROPIC_BASE_URL: proxy.url, ANTHROPIC_AUTH_TOKEN: CLIENT_KEY, ANTHROPIC_MODEL: MODEL, ...QUIET };
      return JSON.parse((await sandbox.spawn(command, { ...env, CLAUDE_CODE_AUTO_MODE_SERVER: "0" }).done).stdout);
    }
    const first = await claude(shop, "A private prompt.", "--permission-mode", "auto");
    await claude(shop, "/compact", "-c");
    await claude(shop, "Go on.", "-c");
    await claude(blog, "Write.");
    await claude(blog, "Again.", "-c", "--system-prompt-snapshot", "off", "--append-system-prompt", "Speak French.");

    const answer = async (...args: string[]) => (await sandbox.cli(args, plan.auth.env)).stdout;
    const by = async (key: string) => JSON.parse(await answer("usage", "--by", key, "--json"));
    const counts = async (key: string) =>
      Object.fromEntries((await by(key)).rows.map((r: Json) => [r[key], r.requests]));
    const sum = (read: (usage: Json) => number) => reported.reduce((sum, usage) => sum + read(usage), 0);
    const [input, read] = [sum((u) => u.input_tokens), sum((u) => u.input_tokens_details.cached_tokens)];
    const cost = ((input - read) * 2 + read * 0.1 + reported.length * 100 * 10) / 1e6 + 0.01;

    // What is left?
    assertMatch(await answer("status", ...plan.flags), /^codex +5h .* 80% used +resets .*; at this pace it runs out /);
    // What burned it?
    assertEquals(await counts("purpose"), { main: 8, subagent: 4, compaction: 1, permission_check: 2, search: 1 });
    assertEquals(await counts("project"), { [shop]: 14, [blog]: 2 });
    assertEquals(sql(sandbox.ledger, "SELECT DISTINCT project FROM requests WHERE purpose = 'subagent'"), [{
      project: shop,
    }]);
    assertMatch(
      await answer("usage", "--by", "conversation"),
      new RegExp(`\n${first.session_id.slice(0, 8)} .* ~/shop +14 `),
    );
    // What did it cost?
    const { total } = await by("day");
    assertEquals(
      [total.requests, total.input_tokens, total.cache_read_input_tokens, total.output_tokens, total.thinking_tokens],
      [reported.length, input - read, read, reported.length * 100, reported.length * 30],
    );
    assertEquals([total.cost_usd.toFixed(7), total.cost_unknown], [cost.toFixed(7), 0]);
    // Why did the cache miss?
    assertEquals(await counts("miss"), { compaction: 1, system_prompt: 1 });
    const lost = reported.at(-2)!.input_tokens - reported.at(-1)!.input_tokens_details.cached_tokens;
    const why = `cache miss: the system prompt changed (${lost.toLocaleString("en")} tokens`;
    assertStringIncludes(await answer("requests", "--misses", "--project", "my blog"), why);
    assert(!JSON.stringify(sql(sandbox.ledger, "SELECT * FROM requests")).includes("private"));

    if (!CHROMIUM) return;
    await using browser = await startBrowser(sandbox);
    const page = await browser.newPage();
    await page.goto((await startDashboard(sandbox)).link);
    const shown = await page.innerText("body");
    const parts = ["80% used", "~/my blog", "permission check", `$${cost.toFixed(3)}`, "it was compacted", why];
    for (const part of parts) assertStringIncludes(shown, part);
  });
});

describe("the launcher's additions for Claude Code", () => {
  it("give it the ledger's prices", async () => {
    await using sandbox = createSandbox();
    const input_tokens_details = { cached_tokens: 60_000, cache_write_tokens: 10_000 };
    const usage = { input_tokens: 100_000, input_tokens_details, output_tokens: 9500 };
    await using upstream = startUpstream(() => ({ items: [text("Hi")], usage, end: { model: MODEL } }));
    const { url } = await sandbox.serve(["--upstream", upstream.url]);
    const flags = await priceFlags([MODEL, "qwen3"], [], new Prices());
    const env = { ANTHROPIC_MODEL: MODEL, CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST: "1" };
    const { total_cost_usd } = await runClaudeCode(sandbox, url, [...flags, ...headless("Hi.")], env);
    const { total } = JSON.parse((await sandbox.cli(["usage", "--json"])).stdout);
    assertEquals([total_cost_usd.toFixed(6), total.cost_usd], ["0.186000", 0.186]);
    assertEquals(await priceFlags([MODEL], ["--managed-settings={}"], new Prices()), []);
  });

  it("set no status line where the user has one", async () => {
    const own = '\uFEFF{ "statusLine": { "type": "command", "command": "date" } }';
    const files = [".claude/settings.json", "work/.claude/settings.json", "work/.claude/settings.local.json"];
    for (const file of files) {
      await using sandbox = createSandbox();
      sandbox.write(file, own);
      assertEquals(await statusLineOf(sandbox), null, file);
    }
    await using sandbox = createSandbox();
    const CLAUDE_CONFIG_DIR = dirname(sandbox.write("elsewhere/settings.json", own));
    assertEquals(await statusLineOf(sandbox, { CLAUDE_CONFIG_DIR }), null);
    sandbox.write(files[0], own);
    assertEquals((await statusLineOf(sandbox, { CLAUDE_CONFIG_DIR: sandbox.work }))?.type, "command");
  });

  it("put the quota and the session's cost into its status line, in a terminal", inTerminal, async () => {
    await using plan = startCountingPlan([]);
    const { sandbox } = plan;
    await using terminal = await openLauncher(sandbox, plan.flags, plan.auth.env);
    await terminal.waitFor(/thinkthrough: no usage yet/);
    await terminal.enter("Please fix the build of this project");
    await terminal.waitFor(/5h (5|10)% · \$0\.\d+ at API prices · cache \d+% · thinking 30%/);
    const purposes = () => sql(sandbox.ledger, "SELECT purpose FROM requests").map(({ purpose }) => purpose).sort();
    await until(() => purposes().length === 2);
    assertEquals(purposes(), ["main", "title"]);
    assertMatch(await terminal.exit(), /quota on codex: 5h .*\n.* the API would have cost \$0\.\d+/);
  });
});
