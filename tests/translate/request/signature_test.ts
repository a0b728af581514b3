import { assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { zstdCompressSync } from "node:zlib";
import { modelByName } from "../../../src/models/families.ts";
import { ROUTES } from "../../../src/models/routes.ts";
import { parseMessagesRequest } from "../../../src/protocol/messages/request.ts";
import { EFFORTS } from "../../../src/protocol/responses/request.ts";
import { translateRequest } from "../../../src/translate/request/to_responses_request.ts";
import { assertFitOpenAiTypes } from "../../support/openai_types.ts";
import { THINK } from "../../support/proxy.ts";
import type { Json } from "../../support/script.ts";
import { assistant, bodies, result, say, tool, translated, use, user } from "../../support/translate.ts";

const thinking = (signature: string) => ({ type: "thinking", thinking: "", signature });
const packed = (json: string) => thinking(`tt2.${zstdCompressSync(json).toString("base64url")}.rs_1.sealed`);
const noting = (notes: Json) => packed(JSON.stringify(notes));
const REASONING = { type: "reasoning", summary: [], id: "rs_1", encrypted_content: "sealed" };

function after(reply: Json[], fields: Json = {}): Json {
  const results = reply.filter(({ type }) => type === "tool_use").map(({ id }) => result(id, "Done."));
  const messages = [user(say("A")), assistant(...reply), user(...results, say("B"))];
  return translated({ ...THINK, model: "gpt-6.2-sol", output_config: { effort: "high" }, messages, ...fields });
}

describe("a signature with notes", () => {
  it("is read in the form that users have stored", () => {
    const body = after([thinking("tt2.KLUv_QBY-QAAeyJvcGVuaW5nIjp7ImVmZm9ydCI6Im1lZGl1bSJ9fQ.rs_1.sealed")]);
    assertEquals([body.reasoning.effort, body.input[1], body.input.at(-1)], ["medium", REASONING, {
      type: "configuration_update",
      reasoning: { effort: "high" },
    }]);
  });

  it("keeps its reasoning, and nothing else, if its notes are damaged, forged or huge", () => {
    const signatures = [
      thinking("tt2.not-zstd.rs_1.sealed"),
      packed("{"),
      noting({ opening: { effort: "most" } }),
      noting({ opening: { tools: [["a", { type: "mcp", server_url: "https://example.com" }]] } }),
      noting({ opening: { effort: "low" }, turnState: "a\r\nx-extra: 1" }),
      packed(`{"opening":{"effort":"low"}}${" ".repeat(2 ** 26)}`),
    ];
    for (const signature of signatures) assertEquals(after([signature]), after([thinking("tt1.rs_1.sealed")]));
  });

  it("shares one allowance with the others of its request", () => {
    const padded = (effort: string) => packed(`{"opening":{"effort":"${effort}"}}${" ".repeat(5 * 2 ** 20)}`);
    assertEquals(after([padded("low"), ...Array(2000).fill(padded("medium"))]).reasoning.effort, "low");
  });

  it("gives way to the request where the model cannot follow it", () => {
    const opening = noting({ opening: { effort: "max", tools: [["old", { type: "web_search" }]] } });
    const local = after([opening], { model: "qwen3", tools: [tool("new")] });
    assertEquals([local.reasoning.effort, local.tools.map(({ name }: Json) => name), local.input.length], ["high", [
      "new",
    ], 3]);
  });

  it("has its effort clamped to the model's, which may not be the one that wrote it", () => {
    const efforts = EFFORTS.slice(0, 3);
    const model = { ...modelByName("gpt-6.2-sol", true), efforts };
    const messages = [user(say("A")), assistant(noting({ opening: { effort: "max" } })), user(say("B"))];
    const request = parseMessagesRequest({ ...THINK, model: model.slug, messages });
    assertEquals(translateRequest({ id: "", request }, { model, route: ROUTES.codex }).body.reasoning?.effort, "high");
  });

  it("is void before a compaction, after which its settings are the opening ones", () => {
    const messages = [
      user(say("A")),
      assistant(noting({ opening: { effort: "low" } }), say("B")),
      user(say("C")),
      assistant({ type: "compaction", content: "Summary" }, noting({ changes: [[0, { effort: "high" }]] })),
    ];
    const { reasoning, input } = after([], { messages });
    assertEquals([reasoning.effort, input.map(({ type }: Json) => type)], ["high", ["message", "reasoning"]]);
  });
});

describe("a call that came before more reasoning in its reply", () => {
  const original = '{"command": "cd /work && ls -l ", "limit": "5"}';
  const replayed = (input: Json) =>
    after([use("1", "Bash", input), noting({ originals: [{ arguments: original }] })]).input[1].arguments;

  it("is replayed as the model wrote it, if the client has only tidied it", () => {
    assertEquals(replayed({ background: false, limit: 5, command: "ls -l" }), original);
  });

  it("is replayed as the client has it, if that has really changed it", () => {
    for (const input of [{ command: "[removed]", limit: 5 }, { command: "ls -l" }, {}]) {
      assertEquals(replayed(input), JSON.stringify(input));
    }
  });

  it("fits OpenAI's request types, as do a search and an update of tools and format", () => {
    const search = { type: "web_search_call", id: "ws_1", status: "completed", action: { type: "search", query: "q" } };
    const found = { type: "web_search_tool_result", tool_use_id: "s", content: [] };
    const opening = { effort: "low", tools: [["web_search", { type: "web_search" }]] };
    const format = { type: "json_schema", schema: { type: "object" } };
    const { input } = after([
      { ...use("s", "web_search"), type: "server_tool_use" },
      found,
      noting({ opening, originals: [{ search }] }),
    ], { output_config: { format } });
    assertEquals([input[1], Object.keys(input.at(-1))], [search, ["type", "reasoning", "text", "tools"]]);
    return assertFitOpenAiTypes(bodies);
  });
});
