import { assertEquals, assertMatch } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { pause, startProxy, until } from "../support/proxy.ts";
import { createSandbox } from "../support/sandbox.ts";
import { call, reasoning, text } from "../support/script.ts";
import { startSocketProxy } from "../support/socket_proxy.ts";
import { inTerminal, openClaudeCode, withSideRequests } from "../support/terminal.ts";
import { inTurn } from "../support/upstream.ts";

describe("the real Claude Code in a terminal", () => {
  it("finishes a task with tools, asks before an edit, and takes another prompt", inTerminal, async () => {
    await using sandbox = createSandbox();
    const file_path = sandbox.write("work/note.txt", "colour: red\n");
    await using proxy = startProxy(withSideRequests(inTurn(
      { items: [reasoning("I should read it.", "sealed-1"), call("Read", { file_path })] },
      {
        items: [reasoning("Now edit.", "sealed-2"), call("Edit", { file_path, old_string: "red", new_string: "blue" })],
      },
      { items: [text("It is blue now.")] },
      { items: [text("You are welcome.")] },
    )));
    await using claude = await openClaudeCode(sandbox, proxy.url, ["--permission-mode", "default"]);
    await claude.enter("Make the note blue.");
    await claude.waitFor(/Do you want to make this edit/);
    await claude.pressUntil("Enter", /It is blue now\./);
    await claude.enter("Thank you.");
    await claude.waitFor(/You are welcome\./);
    assertMatch(await claude.exit(), /ended with 0/);

    assertEquals(sandbox.read("work/note.txt"), "colour: blue\n");
    const last = proxy.requests.findLast(({ body }) => body.tools)!;
    assertMatch(JSON.stringify(last.body.input), /"sealed-1".*colour: red.*"sealed-2".*Thank you/);
  });

  for (const hints of [{}, { CLAUDE_CODE_GATEWAY_HINT_HEADERS: "1" }]) {
    const how = Object.keys(hints).length > 0 ? "with hints" : "without hints";
    it(`continues on its socket after suggested prompts and a side question, ${how}`, inTerminal, async () => {
      await using sandbox = createSandbox();
      await using proxy = await startSocketProxy(
        withSideRequests(() => ({ items: [reasoning("Hm", crypto.randomUUID()), text("It is done.")] })),
      );
      const env = { ...hints, CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION: "1" };
      await using claude = await openClaudeCode(sandbox, proxy.url, [], env);
      const asides = () => proxy.records.filter(({ purpose }) => purpose === "other").length;
      for (const [n, line] of ["First", "Second", "/btw why?", "Third"].entries()) {
        await claude.enter(line);
        await until(() => asides() > n);
        if (line.startsWith("/")) {
          await claude.waitFor(/esc to close/).then(() => claude.press("Escape")).then(() => pause(500));
        }
      }

      const { frames, counts } = proxy.upstream;
      const continued = frames.filter((frame) => frame.previous_response_id);
      assertEquals(continued.map(({ input }) => input[0].content.at(-1).text), ["Second", "Third"]);
      assertEquals([frames.length, counts.handshakes], [7, 2]);
    });
  }
});
