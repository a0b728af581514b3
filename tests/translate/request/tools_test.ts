import type { BetaToolUnion } from "@anthropic-ai/sdk/resources/beta/messages/messages";
import { assertEquals, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { toResponsesRequest } from "../../../mod.ts";
import { assertFitOpenAiTypes } from "../../support/openai_types.ts";
import { ASK, MODES, startProxy } from "../../support/proxy.ts";
import { call, type Json } from "../../support/script.ts";
import { assistant, bodies, result, say, tool, translated, use, user } from "../../support/translate.ts";

const SEARCH = { type: "web_search_20250305", name: "web_search" };
const names = (body: Json) => body.tools.map(({ name, type }: Json) => name ?? type);
const deferred = (name: string) => tool(name, { defer_loading: true });

describe("tools", () => {
  it("are not strict unless the client asks and the schema qualifies", () => {
    const closed = {
      type: "object",
      properties: { a: { type: "string" } },
      required: ["a"],
      additionalProperties: false,
    };
    const tools = [tool("a", { input_schema: closed }), tool("b", { strict: true })];
    tools.push(tool("c", { input_schema: closed, strict: true }));
    assertEquals(translated({ tools }).tools.map(({ strict }: Json) => strict), [false, false, true]);
  });

  it("carry their examples in the description", () => {
    const [sent] = translated({ tools: [tool("a", { description: "Adds.", input_examples: [{ x: 1 }] })] }).tools;
    assertEquals(sent.description, 'Adds.\n\nExample input: {"x":1}');
  });

  it("that Anthropic defines and the client runs become functions, in every version that the SDK has", () => {
    type Version = Extract<BetaToolUnion["type"], `${"bash" | "text_editor" | "memory"}_${number}`>;
    const edits = ["view", "create", "str_replace", "insert"];
    const versions: Record<Version, [name: string, commands?: string[]]> = {
      bash_20241022: ["bash"],
      bash_20250124: ["bash"],
      text_editor_20241022: ["str_replace_editor", [...edits, "undo_edit"]],
      text_editor_20250124: ["str_replace_editor", [...edits, "undo_edit"]],
      text_editor_20250429: ["str_replace_based_edit_tool", edits],
      text_editor_20250728: ["str_replace_based_edit_tool", edits],
      memory_20250818: ["memory", [...edits, "delete", "rename"]],
    };
    for (const [type, [name, commands]] of Object.entries(versions)) {
      const [sent] = translated({ tools: [{ type, name, strict: true }] }).tools;
      assertEquals([sent.type, sent.name, sent.strict], ["function", name, false]);
      assertEquals(sent.parameters.properties.command.enum, commands);
    }
  });

  it("that Anthropic defines keep their limit and examples, and can be deferred and forced", () => {
    const editor = { type: "text_editor_20250728", name: "str_replace_based_edit_tool", max_characters: 9000 };
    const bash = { type: "bash_20250124", name: "bash", defer_loading: true };
    const tools = [{ ...editor, input_examples: [{ command: "view", path: "a" }] }, bash];
    assertEquals(names(translated({ tools })), [editor.name]);
    assertStringIncludes(translated({ tools }).tools[0].description, 'after 9000 characters.\n\nExample input: {"com');
    assertEquals(translated({ tools, tool_choice: { type: "tool", name: "bash" } }).tool_choice.name, "bash");
  });

  it("have schemas mended at schema positions, and nowhere else", () => {
    const data = { type: "object", pattern: "\\p{L}" };
    const schema = (mend: boolean) => ({
      type: "object",
      properties: {
        pattern: {
          type: "string",
          [mend ? "description" : "pattern"]: `${mend ? "It must match the regular expression " : ""}^\\p{L}+$`,
        },
        properties: { type: ["array", "null"], default: data, ...mend && { items: {} } },
        ["__proto__"]: { anyOf: [{ $ref: "#/$defs/bag" }, true], enum: [data], pattern: "^a$" },
      },
      $defs: { bag: { type: "object", ...mend && { properties: {} } } },
      ...!mend && { $schema: "https://json-schema.org/draft/2020-12/schema" },
    });
    const input_schema = schema(false);
    const { parameters } = translated({ tools: [{ name: "a", input_schema }] }).tools[0];
    assertEquals(JSON.stringify(parameters), JSON.stringify(schema(true)));
    assertEquals(input_schema, schema(false));
  });

  it("follow every tool_choice", () => {
    const choose = (tool_choice?: Json) => {
      const body = translated({ tools: [tool("a"), SEARCH], tool_choice });
      return [body.tool_choice, body.parallel_tool_calls, names(body).length];
    };
    assertEquals(choose(), ["auto", true, 2]);
    assertEquals(choose({ type: "none" }), ["none", true, 2]);
    assertEquals(choose({ type: "any", disable_parallel_tool_use: true }), ["required", false, 2]);
    assertEquals(choose({ type: "tool", name: "a" }), [{ type: "function", name: "a" }, true, 2]);
    const onlySearch = { type: "allowed_tools", mode: "required", tools: [{ type: "web_search" }] };
    assertEquals(choose({ type: "tool", name: "web_search" }), [onlySearch, true, 2]);
  });

  it("are forced by being offered alone, where tool_choice can neither name nor allow them", () => {
    const body = translated({
      model: "qwen3",
      tools: [tool("a"), SEARCH],
      tool_choice: { type: "tool", name: "web_search" },
    });
    assertEquals([body.tool_choice, names(body)], ["required", ["web_search"]]);
  });

  it("stand in a namespace on the chatgpt route", () => {
    const messages = [assistant(use("1", "a")), user(result("1", "x"))];
    const fields = { tools: [tool("a"), tool("b")], messages, tool_choice: { type: "tool", name: "b" } };
    const body = translated(fields, { route: "chatgpt" });
    assertEquals([body.tools[0].type, names(body.tools[0])], ["namespace", ["a", "b"]]);
    assertEquals(body.tool_choice.tools, [{ type: "function", name: "b", namespace: body.tools[0].name }]);
    assertEquals(body.input[0].namespace, body.tools[0].name);
  });

  it("are withheld while deferred, and then added where they load, in the way that the route and model offer", () => {
    const tools = [deferred("x"), deferred("y"), deferred("z"), tool("Find")];
    const references = ["z", "x"].map((tool_name) => ({ type: "tool_reference", tool_name }));
    assertEquals(names(translated({ tools })), ["Find"]);
    const messages = [assistant(use("1", "Find")), user(result("1", references))];
    const added = translated({ tools, messages });
    assertEquals([names(added), added.input[2].type, names(added.input[2])], [["Find"], "additional_tools", [
      "z",
      "x",
    ]]);
    assertStringIncludes(added.input[1].output, "The tool z is loaded");
    const found = translated({ tools, messages }, { route: "codex" });
    assertEquals([names(found), found.input[3].type, names(found.input[3])], [["Find"], "tool_search_output", [
      "z",
      "x",
    ]]);
    assertEquals(names(translated({ model: "qwen3", tools, messages })), ["Find", "z", "x"]);
  });

  it("are all offered in place of Anthropic's own tool search", () => {
    const tools = [{ type: "tool_search_tool_regex_20251119", name: "tool_search_tool_regex" }, deferred("x")];
    assertEquals(names(translated({ tools })), ["x"]);
  });

  it("can be added and removed in mid-conversation", () => {
    const content = [
      { type: "tool_addition", tool: { type: "tool_reference", name: "x" } },
      { type: "tool_addition", tool: { type: "tool_definition", definition: tool("new") } },
      { type: "tool_removal", tool: { type: "tool_reference", name: "old" } },
    ];
    const messages = [user(say("Hi")), { role: "system", content }];
    assertEquals(names(translated({ tools: [tool("old"), deferred("x")], messages })), ["x", "new"]);
  });

  it("include hosted search with its domains, location and cap", () => {
    const user_location = { type: "approximate", city: "Oslo" };
    const body = translated({ tools: [{ ...SEARCH, allowed_domains: ["a.org"], user_location, max_uses: 8 }] });
    assertEquals(body.tools, [{ type: "web_search", filters: { allowed_domains: ["a.org"] }, user_location }]);
    assertEquals(body.include, ["reasoning.encrypted_content", "web_search_call.action.sources"]);
    assertStringIncludes(body.input[0].content[0].text, "at most 8 times");
  });

  it("pass on blocked domains, which OpenAI's guide has and its types lack", () => {
    const { body } = toResponsesRequest({ ...ASK, tools: [{ ...SEARCH, blocked_domains: ["b.org"] }] });
    assertEquals(body.tools, [{ type: "web_search", filters: { blocked_domains: ["b.org"] } }]);
  });

  it("get long and odd names back in the reply", async () => {
    const tools = [tool("mcp__server__".repeat(7) + "a"), tool("mcp__server__".repeat(7) + "b"), tool("a.b/ü")];
    await using proxy = startProxy((body) => ({ items: names(body).map((name: string) => call(name, {})) }));
    for (const stream of MODES) {
      assertEquals((await proxy.ask(stream, { tools })).content.map(({ name }: Json) => name), names({ tools }));
    }
  });

  it("fit OpenAI's request types in every case above", () => assertFitOpenAiTypes(bodies));
});
