import { assertEquals, assertMatch } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { startProxy } from "../support/proxy.ts";
import { createSandbox } from "../support/sandbox.ts";
import { call, reasoning, text } from "../support/script.ts";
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
});
