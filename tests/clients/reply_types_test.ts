import { describe, it } from "@std/testing/bdd";
import { ASK, parseEvents, startProxy, THINK } from "../support/proxy.ts";
import { createSandbox, denoTool } from "../support/sandbox.ts";
import { call, type Json, reasoning, search, text } from "../support/script.ts";

/** The one required field that is left out on purpose, wherever the count is unknown. */
function withThinkingCount(key: string, value: Json): Json {
  return key === "usage" ? { output_tokens_details: null, ...value } : value;
}

/** A declaration that compiles only if the value has all that the type requires. It may have more. */
function declare(type: string, value: unknown): string {
  return `{ const value = mutable(${JSON.stringify(value, withThinkingCount)}); value satisfies ${type}; }`;
}

describe("replies", () => {
  it("have every field that the SDK's stable and beta types require", async () => {
    const url = "https://deno.com/";
    const cited = text("Deno 2.9", [{ type: "url_citation", url, title: "Deno", start_index: 0, end_index: 4 }]);
    const items = [reasoning("Hm", "sealed"), search("deno", [url]), cited, text("Plain"), call("Read", { path: "a" })];
    await using proxy = startProxy(({ tool_choice }) => ({ items: tool_choice === "none" ? [text("So far")] : items }));
    const events = async (fields: Json) => parseEvents(await (await proxy.post({ ...fields, stream: true })).text());
    const compaction = { compaction: { type: "summarize" }, tools: [{ name: "a", input_schema: {} }] };
    const source = [
      'import type A from "@anthropic-ai/sdk";',
      "type Mutable<T> = { -readonly [Key in keyof T]: Mutable<T[Key]> };",
      "declare function mutable<const T>(value: T): Mutable<T>;",
      declare("A.Message & A.Beta.BetaMessage", await (await proxy.post(THINK)).json()),
      declare("A.RawMessageStreamEvent[] & A.Beta.BetaRawMessageStreamEvent[]", await events(THINK)),
      declare("A.Beta.BetaRawMessageStreamEvent[]", await events(compaction)),
      declare("A.ModelInfo & A.Beta.BetaModelInfo", await proxy.sdk.models.retrieve("gpt-5.5")),
      declare("A.Beta.BetaMessageTokensCount", await proxy.sdk.beta.messages.countTokens(ASK)),
      declare("A.ErrorResponse", await (await proxy.post({ model: 1 })).json()),
    ];
    await using sandbox = createSandbox();
    denoTool("check", "--config=deno.json", sandbox.write("replies.ts", source.join("\n")));
  });
});
