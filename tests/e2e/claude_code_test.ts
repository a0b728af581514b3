import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { join } from "node:path";
import { headless, runClaudeCode, transcript } from "../support/claude_code.ts";
import { pdf, png } from "../support/media.ts";
import { assertFitOpenAiTypes } from "../support/openai_types.ts";
import { startProxy } from "../support/proxy.ts";
import { createSandbox, isWindows, platformPackage, ROOT } from "../support/sandbox.ts";
import { call, type Item, type Json, reasoning, search, text, upstreamEvents } from "../support/script.ts";
import { failure, inTurn, startUpstream } from "../support/upstream.ts";

function turn(thinking: number, ...items: Item[]) {
  const usage = {
    input_tokens: 1000,
    input_tokens_details: { cached_tokens: 600, cache_write_tokens: 100 },
    output_tokens: 500,
    output_tokens_details: { reasoning_tokens: thinking },
  };
  return { items: [reasoning("Thinking it through.", `sealed-${thinking}`), ...items], usage };
}

describe("the real Claude Code", () => {
  it("completes a Read, Edit, Bash round through `deno task start`, with exact counts everywhere", async () => {
    await using sandbox = createSandbox();
    const file_path = sandbox.write("work/note.txt", "colour: red\n");
    await using upstream = startUpstream(inTurn(
      turn(163, text("Reading."), call("Read", { file_path })),
      turn(41, call("Edit", { file_path, old_string: "red", new_string: "blue" })),
      turn(7, call("Bash", { command: "cat note.txt" })),
      turn(0, text("It is blue now.")),
    ));
    const task = [Deno.execPath(), "task", "-q", "--config", join(ROOT, "deno.json"), "start"];
    const proxy = await sandbox.serve(["--upstream", upstream.url], {}, task);
    const result = await runClaudeCode(sandbox, proxy.url, headless("Make it blue."));

    assertEquals([result.result, sandbox.read("work/note.txt")], ["It is blue now.", "colour: blue\n"]);
    assertEquals(result.usage.output_tokens_details.thinking_tokens, 211);
    const replies = transcript(sandbox).filter(({ type }) => type === "assistant").map(({ message }) => message);
    const counts = new Map(replies.map(({ id, usage }) => [id, usage.output_tokens_details.thinking_tokens]));
    assertEquals([...counts.values()], [163, 41, 7, 0]);

    const { input } = upstream.requests[3].body;
    assertEquals(input.flatMap((item: Json) => item.encrypted_content ?? []), ["sealed-163", "sealed-41", "sealed-7"]);
    assertStringIncludes(input.findLast((item: Json) => item.output).output, "colour: blue");
    assertMatch(
      proxy.output.stdout,
      /gpt-5.5\S* 200 \d+ms input=300 cache_read=600 cache_write=100 output=500 thinking=163/,
    );

    const { total } = JSON.parse((await sandbox.cli(["usage", "--json"])).stdout);
    const ours = [
      total.input_tokens,
      total.cache_read_input_tokens,
      total.cache_creation_input_tokens,
      total.output_tokens,
    ];
    assertEquals([...ours, total.thinking_tokens], [1200, 2400, 400, 2000, 211]);
    const own = result.modelUsage["gpt-5.5"];
    assertEquals([own.inputTokens, own.cacheReadInputTokens, own.cacheCreationInputTokens, own.outputTokens], ours);
    const ccusage = join(
      await platformPackage("@ccusage/ccusage", "20.0.24"),
      "bin",
      isWindows ? "ccusage.exe" : "ccusage",
    );
    if (!isWindows) Deno.chmodSync(ccusage, 0o755);
    const { totals } = JSON.parse(
      (await sandbox.spawn([ccusage, "claude", "daily", "--json", "--offline"]).done).stdout,
    );
    assertEquals([totals.inputTokens, totals.cacheReadTokens, totals.cacheCreationTokens, totals.outputTokens], ours);
  });

  it("keeps the cache's prefix through a subagent, ToolSearch, WebSearch, an image, a PDF and a resume", async () => {
    await using sandbox = createSandbox();
    const picture = sandbox.write("work/picture.png", png(64, 48));
    const paper = sandbox.write("work/paper.pdf", pdf(["A page"]));
    const main = inTurn(
      turn(1, call("Read", { file_path: picture }), call("Read", { file_path: paper })),
      turn(2, call("ToolSearch", { query: "select:WebSearch", max_results: 1 })),
      turn(3, call("WebSearch", { query: "deno release" })),
      turn(4, call("Agent", { description: "Look", prompt: "Look around.", run_in_background: false })),
      turn(5, text("First done.")),
      turn(6, text("Second done.")),
    );
    const helper = inTurn(turn(7, call("Bash", { command: "echo seen" })), turn(8, text("Helper done.")));
    const kindOf = (body: Json) =>
      body.tools?.[0].type === "web_search"
        ? "search"
        : JSON.stringify(body.input[1]).includes("Look around")
        ? "helper"
        : "main";
    await using proxy = startProxy((body, request) => {
      const kind = kindOf(body);
      if (kind === "search") return { items: [search("deno release", ["https://deno.com/blog"]), text("Deno 2.9")] };
      return (kind === "main" ? main : helper)(body, request);
    }, { route: "codex" });

    const run = (args: string[]) => runClaudeCode(sandbox, proxy.url, args, { ENABLE_TOOL_SEARCH: "true" });
    const tools = "Read,Bash,ToolSearch,WebSearch,Agent";
    assertEquals((await run(headless("Start.", tools))).result, "First done.");
    assertEquals((await run([...headless("Again.", tools), "-c"])).result, "Second done.");

    const conversations = Object.groupBy(proxy.requests.map(({ body }) => body), kindOf);
    assertEquals([conversations.main?.length, conversations.helper?.length, conversations.search?.length], [6, 2, 1]);
    for (const bodies of [conversations.main!, conversations.helper!]) {
      for (let n = 1; n < bodies.length; n++) {
        const [before, after] = [bodies[n - 1], bodies[n]];
        assertEquals({ ...after, input: after.input.slice(0, before.input.length) }, before);
      }
    }
    const loaded = conversations.main!.at(-1)!.input.flatMap((item: Json) => item.tools ?? []);
    assertEquals(loaded.map(({ name }: Json) => name), ["WebSearch"]);
    const last = JSON.stringify(conversations.main!.at(-1));
    for (
      const part of ["data:image/png", "data:application/pdf", "https://deno.com/blog", "Helper done.", "sealed-5"]
    ) {
      assertStringIncludes(last, part);
    }
    assertEquals(proxy.records.filter(({ agentId }) => agentId).length, 2);
    await assertFitOpenAiTypes(proxy.requests.map(({ body }) => body));
  });

  it("compacts after an overflow, and goes on", async () => {
    await using sandbox = createSandbox();
    const overflow = {
      code: "context_length_exceeded",
      message: "Your input exceeds the context window of this model.",
    };
    await using proxy = startProxy(inTurn(
      turn(1, call("Bash", { command: "echo one" })),
      turn(2, call("Bash", { command: "echo two" })),
      [...upstreamEvents({ items: [] }).slice(0, 2), { type: "response.failed", response: { error: overflow } }],
      turn(3, text("<summary>Two echoes so far.</summary>")),
      turn(4, text("Carried on.")),
    ));
    assertEquals((await runClaudeCode(sandbox, proxy.url, headless("Echo."))).result, "Carried on.");
    assert(transcript(sandbox).some(({ subtype }) => subtype === "compact_boundary"));
    assertStringIncludes(JSON.stringify(proxy.requests.at(-1)!.body.input), "Two echoes so far.");
  });

  it("fails on a spent quota without a retry, and shows the reset time", async () => {
    await using sandbox = createSandbox();
    const error = { type: "usage_limit_reached", message: "The usage limit has been reached", resets_in_seconds: 7500 };
    await using proxy = startProxy(failure(429, error));
    const result = await runClaudeCode(sandbox, proxy.url, headless("Hi."));
    assertMatch(result.result, /resets in 2 h 5 min, at \d{4}-/);
    assertEquals([result.is_error, proxy.requests.length], [true, 1]);
  });

  it("goes on without its advisor, which needs Anthropic's servers", async () => {
    await using sandbox = createSandbox();
    const refusals: string[] = [];
    await using proxy = startProxy(undefined, { onRefusal: ({ message }) => refusals.push(message) });
    const args = [...headless("Hi."), "--model", "claude-sonnet-5", "--settings", '{"advisorModel":"opus"}'];
    const { result } = await runClaudeCode(sandbox, proxy.url, args, {
      CLAUDE_CODE_ENABLE_EXPERIMENTAL_ADVISOR_TOOL: "1",
    });
    assertEquals(result, "Hello");
    assertStringIncludes(refusals.join(), "advisor_20260301");
  });

  it("recovers from a connection that is cut in mid-answer", async () => {
    await using sandbox = createSandbox();
    const whole = { items: [text("The whole answer.")] };
    await using proxy = startProxy(inTurn(upstreamEvents(whole).slice(0, 6), whole));
    const result = await runClaudeCode(sandbox, proxy.url, headless("Hi."));
    assertEquals([result.is_error, result.result], [false, "The whole answer."]);
    assertEquals(proxy.records.map(({ outcome }) => outcome), ["failed", "completed"]);
  });
});
