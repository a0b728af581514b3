import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { dirname, join } from "node:path";
import type { RouteName } from "../../mod.ts";
import { CLAUDE_FOLDER, headless, QUIET } from "../support/claude_code.ts";
import { assertFitOpenAiTypes } from "../support/openai_types.ts";
import { CATALOGUE, prefixModel } from "../support/prefix_model.ts";
import { createSandbox, isWindows, ROOT } from "../support/sandbox.ts";
import { call, type Item, type Json, reasoning, text } from "../support/script.ts";
import { startSignInServer } from "../support/sign_in_server.ts";
import { startSocketUpstream } from "../support/socket_upstream.ts";

const TOOLS = "Read,Edit,Bash,ToolSearch,Agent,mcp__notes__lookup";
const MCP_SERVER = {
  command: Deno.execPath(),
  args: ["run", "--no-config", join(ROOT, "tests/support/mcp_server.ts")],
};
const WITH_MCP = ["--mcp-config", JSON.stringify({ mcpServers: { notes: MCP_SERVER } })];

const think = () => reasoning("Thinking it through.", "");
const isHelper = (body: Json) => JSON.stringify(body.input[1]).includes("Look around");

function replies(file_path: string): { main: Item[][]; helper: Item[][] } {
  const edit = `{"new_string": "blue  ", "old_string": "red", "file_path": ${JSON.stringify(file_path)}}`;
  return {
    main: [
      [think(), text("Reading."), call("Read", { file_path })],
      // Claude Code drops the blank text and rewrites the call, and the second reasoning is bound to both.
      [
        think(),
        text("\n\n"),
        call("Edit", edit),
        think(),
        call("Bash", { description: "Show", command: `cd "${dirname(file_path)}" && head -2 note.txt` }),
      ],
      [think(), call("ToolSearch", { query: "select:mcp__notes__lookup", max_results: 1 })],
      [call("mcp__notes__lookup", { topic: "colour" })],
      [think(), call("Agent", { description: "Look", prompt: "Look around.", run_in_background: false })],
      [think(), text("First done.")],
      [call("Bash", { command: "echo again" })],
      [think(), call("mcp__notes__lookup", { topic: "again" })],
      [think(), text("Second done.")],
      [think(), call("Bash", { command: "echo last" })],
      [think(), text("Third done.")],
    ],
    helper: [[think(), call("Bash", { command: "echo seen" })], [think(), text("Helper done.")]],
  };
}

/**
 * Three runs of one session, each on a new proxy. The second has the given effort in place of `high`, and the third
 * has neither its MCP server nor its Write tool.
 */
async function runSession(route: RouteName, model: string, laterEffort: string, transports = ["http"]) {
  await using sandbox = createSandbox();
  await using auth = startSignInServer();
  const lines = Array.from({ length: 300 }, (_, n) => `line ${n} of a file of some length`);
  const script = replies(sandbox.write("work/note.txt", ["colour: red", ...lines].join("\n")));
  const upstreamModel = prefixModel(
    ({ body }) => (isHelper(body) ? script.helper : script.main).shift()!,
    (body) => String(isHelper(body)),
  );
  await using upstream = await startSocketUpstream(upstreamModel.respond, {
    route,
    other: () => Response.json(CATALOGUE),
  });
  if (route !== "api") auth.store(sandbox, route);

  const env = { ...QUIET, ...auth.env, ENABLE_TOOL_SEARCH: "true", PATH: `${CLAUDE_FOLDER}:/usr/bin:/bin` };
  const proxyFlags = ["--route", route, "--upstream", upstream.url, "--model", model];
  let printed = "";
  for (
    const [result, ...flags] of [
      ["First done.", "--effort", "high", ...WITH_MCP],
      ["Second done.", "-c", "--effort", laterEffort, ...WITH_MCP],
      ["Third done.", "-c", "--effort", laterEffort, "--disallowedTools", "Write"],
    ]
  ) {
    const { stdout, stderr } = await sandbox.cli([
      "claude",
      ...proxyFlags,
      `--transport=${transports.length > 1 ? transports.shift() : transports[0]}`,
      ...headless(`Go on to: ${result}`, TOOLS),
      ...flags,
    ], env);
    assertEquals(JSON.parse(stdout).result, result);
    printed += stderr;
  }

  const { bills, sum } = upstreamModel;
  const last = bills.at(-1)!;
  assertEquals([upstream.requests.length, bills[0].effort, last.effort], [13, "high", laterEffort]);
  assertEquals(["Bash", "Write"].map((name) => last.tools.has(name)), [true, false]);
  for (const part of ["colour: blue", "The note says blue.", "Helper done."]) assertStringIncludes(last.text, part);
  const ratio = sum("uncached") / sum("least");
  console.log(
    `${route}, ${model}, ${upstream.frames.length} frames: ${sum("dropped")} of ${sum("replayed")} dropped, ${
      ratio.toFixed(3)
    } times the least`,
  );
  return { ...upstreamModel, ratio, printed, frames: upstream.frames };
}

describe("a session of the real Claude Code, on a server that enforces the prefix", () => {
  const sessions = [
    ["api", "gpt-6.2-sol", "low"],
    ["codex", "gpt-6.2-sol", "low"],
    // These two have no way to change the effort.
    ["chatgpt", "gpt-6.2-sol", "high"],
    ["codex", "gpt-5.5", "high"],
  ] as const;
  for (const [route, model, laterEffort] of sessions) {
    it(`keeps its reasoning and its cache on ${route} with ${model}`, { ignore: isWindows }, async () => {
      const { bills, sum, ratio } = await runSession(route, model, laterEffort);
      assertEquals([sum("dropped"), bills.at(-1)!.replayed], [0, 9]);
      assert(ratio <= 1.1, `The uncached input is ${ratio} times the least.`);
      await assertFitOpenAiTypes([bills.at(-1)!.body]);
    });
  }

  for (const [route, model, laterEffort] of sessions) {
    it(`sends only what is new over WebSocket on ${route} with ${model}`, { ignore: isWindows }, async () => {
      // The later runs send everything, on a new socket and by HTTP, and must match what the first socket held.
      const { sum, ratio, frames } = await runSession(route, model, laterEffort, ["websocket", "websocket", "http"]);
      const whole = frames.flatMap(({ previous_response_id }, n) => previous_response_id ? [] : n);
      // Each run and the subagent begin a chain. GPT-5.5 is not given back a call that its own reply reasoned on after.
      assertEquals([frames.length, whole, sum("dropped")], [11, model === "gpt-5.5" ? [0, 2, 5, 8] : [0, 5, 8], 0]);
      assert(ratio <= 1.1, `The uncached input is ${ratio} times the least.`);
    });
  }

  it(
    "is told what a change of effort has cost on chatgpt, and keeps later reasoning",
    { ignore: isWindows },
    async () => {
      const { bills, printed } = await runSession("chatgpt", "gpt-6.2-sol", "low");
      assertEquals([bills.at(-1)!.dropped, bills.at(-1)!.replayed], [6, 9]);
      assertMatch(printed, /reasoning dropped: prefix_mismatch:18\n/);
    },
  );
});
