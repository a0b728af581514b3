import { assert, assertEquals, assertNotEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { assertFitOpenAiTypes } from "../../support/openai_types.ts";
import type { Json } from "../../support/script.ts";
import { assistant, bodies, result, say, shown, translated, use, user } from "../../support/translate.ts";

const input = (...messages: Json[]): Json[] => translated({ messages }).input;
const image = { type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } };
const shownImage = { type: "input_image", image_url: "data:image/png;base64,AAAA", detail: "auto" };
const pdf = { type: "document", source: { type: "base64", media_type: "application/pdf", data: "BBBB" } };
const shownPdf = { type: "input_file", filename: "document.pdf", file_data: "data:application/pdf;base64,BBBB" };

describe("the conversation", () => {
  it("has the system prompt as a first developer message on OpenAI's models, without the billing line", () => {
    const system = [say("x-anthropic-billing-header: cc_version=1;"), say("One."), say("Two.")];
    const first = { type: "message", role: "developer", content: [shown("One.\n\nTwo.")] };
    const targets = [["gpt-4.1"], ["gpt-6.2-sol"], ["openai/gpt-9-new"], ["aurora", "codex"], [
      "aurora",
      "chatgpt",
    ]] as const;
    for (const [model, route] of targets) {
      const { input, instructions } = translated({ model, system }, { route });
      assertEquals([input[0], instructions], [first, undefined]);
    }
    assertEquals(translated({ system: "x-anthropic-billing-header: 2\nOne." }).input[0].content, [shown("One.")]);
  });

  it("has one system message, and no two user messages in a row, for other servers' chat templates", () => {
    const messages = [user(say("a")), { role: "system", content: "Note." }, assistant(say("b")), user(say("c"))];
    for (const model of ["qwen3", "gpt-oss-20b"]) {
      const { input, instructions } = translated({ model, system: "One.", messages });
      assertEquals([instructions, ...input.map(({ role }: Json) => role)], ["One.", "user", "assistant", "user"]);
      assertEquals(
        input[0].content.map(({ text }: Json) => text).join(""),
        "a<system-reminder>\nNote.\n</system-reminder>",
      );
    }
  });

  it("has a fleeting system message as instructions, where those count for one turn", () => {
    const messages = [user(say("a")), { role: "system", content: "Now.", clear_at: "next_user_message" }];
    const { input, instructions } = translated({ model: "gpt-6.2-sol", messages });
    assertEquals([input.length, instructions], [1, "Now."]);
  });

  it("adds a server tool's late result where it comes, and leaves the earlier output alone", () => {
    const late = { type: "code_execution_tool_result", tool_use_id: "s", content: { stdout: "42" } };
    const items = input(assistant({ ...use("s"), type: "server_tool_use" }), assistant(late));
    assertEquals([items[1].output, items[2].content], ["The tool did not finish.", [
      shown("The tool call s has now finished:"),
      shown('{"stdout":"42"}'),
    ]]);
  });

  it("is the same bytes for a string and for a block list", () => {
    const spell = (wrap: (text: string) => unknown) =>
      JSON.stringify(translated({
        system: wrap("Be brief."),
        messages: [
          ...["user", "system", "assistant"].map((role) => ({ role, content: wrap(role) })),
          assistant(use("a")),
          user(result("a", wrap("done"))),
        ],
      }));
    assertEquals(spell((text) => text), spell((text) => [{ ...say(text), cache_control: { type: "ephemeral" } }]));
  });

  it("keeps system messages in place as developer messages, and skips empty and cleared ones", () => {
    const fleeting = (text: string) => ({ role: "system", content: text, clear_at: "next_user_message" });
    const items = input(user(say("a")), fleeting("old"), { role: "system" }, user(say("b")), fleeting("new"));
    assertEquals(items.map(({ role, content }) => [role, content[0].text]), [
      ["user", "a"],
      ["user", "b"],
      ["developer", "new"],
    ]);
  });

  it("marks text before a call as commentary, and closing text as the final answer", () => {
    const items = input(
      assistant(say("Looking."), use("a")),
      user(result("a", "x")),
      assistant(say("So:"), say("Done.")),
    );
    assertEquals(items.flatMap(({ phase }) => phase ?? []), ["commentary", "commentary", "final_answer"]);
  });

  it("replays our own signatures, in the form that users have stored, and no others", () => {
    const thinking = (signature: string) => ({ type: "thinking", thinking: "Hm.", signature });
    const foreign = [thinking("EqQBCkYI"), thinking("tt1.rs_2."), { type: "redacted_thinking", data: "x" }];
    assertEquals(input(assistant(thinking("tt1.rs_1.gAAA.B=="), ...foreign)), [
      {
        type: "reasoning",
        id: "rs_1",
        summary: [{ type: "summary_text", text: "Hm." }],
        encrypted_content: "gAAA.B==",
      },
    ]);
  });

  it("shows images, documents and search results, in messages and in tool results", () => {
    const material = [
      image,
      { type: "image", source: { type: "url", url: "https://example.com/a.png" } },
      { ...pdf, title: "Report", context: "Draft" },
      { type: "document", source: { type: "url", url: "https://example.com/a.pdf" } },
      { type: "document", source: { type: "text", media_type: "text/plain", data: "Plain" } },
      { type: "document", source: { type: "content", content: [say("Part"), image] } },
      { type: "search_result", source: "kb://1", title: "Hit", content: [say("Body")] },
    ];
    const parts = [
      shownImage,
      { type: "input_image", image_url: "https://example.com/a.png", detail: "auto" },
      shown("Document: Report\nContext: Draft"),
      shownPdf,
      { type: "input_file", file_url: "https://example.com/a.pdf" },
      shown("Plain"),
      shown("Part"),
      shownImage,
      shown("Search result: Hit\nSource: kb://1"),
      shown("Body"),
    ];
    assertEquals(input(user(...material))[0].content, parts);
    assertEquals(input(assistant(use("a")), user(result("a", material)))[1].output, parts);
  });

  it("puts results first and in call order, with failures marked", () => {
    const items = input(
      assistant(use("a", "Read", { path: "" }), use("b"), use("c")),
      user(say("Go on."), result("c", undefined), result("b", "No", { is_error: true }), result("a", "Yes")),
    );
    assertEquals(items[0].arguments, '{"path":""}');
    assertEquals(items.slice(3).map(({ call_id, output, role }) => role ?? [call_id, output]), [
      ["a", "Yes"],
      ["b", "The tool call failed with an error.\nNo"],
      ["c", ""],
      "user",
    ]);
  });

  it("shortens long ids alike in calls and results, and keeps them apart", () => {
    const [a, b] = ["a", "b"].map((end) => "x".repeat(90) + end);
    const ids = input(assistant(use(a), use(b)), user(result(a, "1"), result(b, "2"))).map(({ call_id }) => call_id);
    assertEquals(ids.slice(0, 2), ids.slice(2));
    assertNotEquals(ids[0], ids[1]);
    assert(ids.every((id) => id.length === 64));
  });

  it("shows what server tools did in earlier replies", () => {
    const ran = (id: string, type: string, content: unknown) => [
      { ...use(id, id), type: type === "mcp" ? "mcp_tool_use" : "server_tool_use" },
      { type: `${type}_tool_result`, tool_use_id: id, content },
    ];
    const items = input(assistant(
      ...ran("s", "web_search", [{ type: "web_search_result", url: "u", title: "t", encrypted_content: "opaque" }]),
      ...ran("f", "web_fetch", { type: "web_fetch_result", url: "u", content: pdf }),
      ...ran("c", "bash_code_execution", { stdout: "42" }),
      ...ran("m", "mcp", [image]),
      { ...use("paused"), type: "server_tool_use" },
    ));
    assertEquals(items.filter(({ output }) => output).map(({ output }) => output), [
      '[{"type":"web_search_result","url":"u","title":"t"}]',
      [shown("Fetched u"), shownPdf],
      '{"stdout":"42"}',
      [shownImage],
      "The tool did not finish.",
    ]);
  });

  it("starts at a compaction block", () => {
    const items = input(user(say("Old")), assistant({ type: "compaction", content: "Summary" }, say("Next")));
    assertEquals(items.map(({ content }) => content), [[shown("Summary")], "Next"]);
  });

  it("fits OpenAI's request types in every case above", () => assertFitOpenAiTypes(bodies));
});
