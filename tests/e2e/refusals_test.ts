import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { pdf, png } from "../support/media.ts";
import { startProxy } from "../support/proxy.ts";
import { createSandbox } from "../support/sandbox.ts";
import { call, type Item, text } from "../support/script.ts";
import { inTerminal, openClaudeCode, withSideRequests } from "../support/terminal.ts";

const REFUSALS: [sent: string, error: Record<string, string>][] = [
  ['"summary":"auto"', { param: "reasoning.summary", message: "Your organization must be verified." }],
  ['"pattern":"', {
    param: "tools",
    code: "invalid_json_schema",
    message: "Invalid JSON schema: regex not supported.",
  }],
  ['"input_file"', { param: "input", code: "invalid_file", message: "The file you uploaded is badly formatted." }],
  ['"input_image"', { param: "input", message: "This model does not support image inputs." }],
];

describe("the interactive Claude Code", () => {
  it("goes on after a refused summary, pattern, PDF and image", inTerminal, async () => {
    await using sandbox = createSandbox();
    const files = [sandbox.write("work/paper.pdf", pdf(["one"])), sandbox.write("work/shot.png", png(40, 40))];
    const refused = new Set<string>();
    let replies: Item[] = [];
    await using proxy = startProxy(withSideRequests((body) => {
      const [sent, error] = REFUSALS.find(([sent]) => JSON.stringify(body).includes(sent)) ?? [];
      if (!sent) return { items: [replies.shift()!] };
      refused.add(sent);
      return Response.json({ error }, { status: 400 });
    }));
    await using terminal = await openClaudeCode(sandbox, proxy.url, ["--permission-mode", "acceptEdits"]);

    for (const [n, file_path] of files.entries()) {
      replies = [call("Read", { file_path }), text(`Went on after file ${n}.`)];
      await terminal.enter(`Read file ${n}`);
      await terminal.waitFor(new RegExp(`was removed[^]*Went on after file ${n}`));
    }
    assertEquals(refused.size, REFUSALS.length);
    assert(proxy.records.at(-1)!.withheld.includes("thinking_summary"));
  });
});
