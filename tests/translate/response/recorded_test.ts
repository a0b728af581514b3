import { APIError } from "@anthropic-ai/sdk";
import { assert, assertEquals, assertRejects } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { join } from "node:path";
import { assertGrammar, MODES, parseEvents, startProxy, THINK, withoutNotes } from "../../support/proxy.ts";
import { NO_VALUE } from "../../support/reply.ts";
import { exists, ROOT } from "../../support/sandbox.ts";
import { type Json, sse } from "../../support/script.ts";

const FOLDER = join(ROOT, "../shared/recorded");
const options = { ignore: !exists(FOLDER) };
const read = (name: string) => Deno.readTextFileSync(join(FOLDER, name));

/** A recording's responses, each as the bytes to serve and as events. */
function responses(name: string): { wire: string; events: Json[] }[] {
  const events = read(name).split("\n").map((line) => line.replace(/^data: /, "")).filter((line) => line[0] === "{")
    .map((line) => JSON.parse(line));
  if (name.endsWith(".sse")) return [{ wire: read(name), events }];
  const starts = events.flatMap(({ type }, index) => type === "response.created" ? index : []);
  return starts.map((start, n) => events.slice(start, starts[n + 1])).map((events) => ({ wire: sse(events), events }));
}

/** The stop reason, output tokens and thinking tokens of each response. */
const EXPECTED: Record<string, [string, number?, number?][]> = {
  "codex-text.sse": [["end_turn", 10, 0]],
  "codex-zero-args.sse": [["tool_use", 14, 0]],
  "codex-parallel-tools.1.sse": [["tool_use"]],
  "codex-parallel-tools.2.sse": [["end_turn"]],
  "codex-reasoning-tools.1.sse": [["tool_use", 61, 11]],
  "codex-reasoning-tools.2.sse": [["end_turn"]],
  "lmstudio-tool-call.1.chunks.txt": [["tool_use", 61, 48]],
  "openai-incomplete-all-reasoning.sse": [["max_tokens", 32, 32]],
  "openai-incomplete-tool-call.sse": [["max_tokens", 16, 0]],
  "openai-phase.1.chunks.txt": [["end_turn", 463, 64]],
  "openai-reasoning-encrypted-content.1.chunks.txt": [["tool_use", 28, 0], ["tool_use"], ["tool_use"], ["end_turn"]],
  "openai-refusal.sse": [["refusal", 11, 0]],
  "openai-tool-search.1.chunks.txt": [["tool_use", 46, 20]],
  "openai-web-search-tool.1.chunks.txt": [["end_turn", 4416, 3712]],
};

/** What a client should get for a finished item, worked out from that item alone. */
function blocksFor(item: Json): unknown[] {
  const texts = (parts: Json[] = []) => parts.map((part) => part.text ?? part.refusal);
  const input = () => item.status === "incomplete" ? {} : JSON.parse(item.arguments);
  const sealed = `tt1.${item.id}.${item.encrypted_content ?? ""}`;
  if (item.type === "message") return [[texts(item.content).join(""), item.content[0].annotations?.length ?? 0]];
  if (item.type === "reasoning") return [[[...texts(item.summary), ...texts(item.content)].join("\n\n"), sealed]];
  if (item.type === "function_call") return [[item.call_id, item.name, input()]];
  if (item.type !== "web_search_call") return [];
  return ["web_search", (item.action.sources ?? [item.action]).flatMap(({ url }: Json) => url ?? [])];
}

function gist(block: Json): unknown {
  if (block.type === "text") return [block.text, block.citations?.length ?? 0];
  if (block.type === "thinking") return [block.thinking, withoutNotes(block.signature)];
  if (block.type === "tool_use") return [block.id, block.name, block.input];
  return block.name ?? block.content.map(({ url }: Json) => url);
}

describe("through the official SDK, in both modes, the recording", () => {
  for (const [name, expected] of Object.entries(EXPECTED)) {
    it(`${name} gives its content, stop reason and usage`, options, async () => {
      assertEquals(responses(name).length, expected.length);
      for (const [n, { wire, events }] of responses(name).entries()) {
        await using proxy = startProxy(() => new Response(wire));
        const items = events.filter(({ type }) => type === "response.output_item.done").map(({ item }) => item);
        const { usage } = events.at(-1)!.response;
        const [stop, output = usage.output_tokens, thinking = usage.output_tokens_details.reasoning_tokens] =
          expected[n];
        assertGrammar(parseEvents(await (await proxy.post({ ...THINK, stream: true })).text()));
        for (const stream of MODES) {
          const message = await proxy.ask(stream, THINK);
          assertEquals(message.content.map(gist), items.flatMap(blocksFor));
          assertEquals(message.stop_reason, stop);
          assertEquals(message.usage, {
            ...NO_VALUE,
            input_tokens: usage.input_tokens - usage.input_tokens_details.cached_tokens,
            cache_creation_input_tokens: 0,
            cache_read_input_tokens: usage.input_tokens_details.cached_tokens,
            output_tokens: output,
            output_tokens_details: { thinking_tokens: thinking },
            ...name.includes("web-search") && { server_tool_use: { web_search_requests: 2, web_fetch_requests: 0 } },
          });
        }
      }
    });
  }

  const failures: [string, () => Response, number, string][] = [
    [
      "openai-error.1.chunks.txt",
      () => new Response(responses("openai-error.1.chunks.txt")[0].wire),
      429,
      "current quota",
    ],
    ["codex-401.json", () => new Response(read("codex-401.json"), { status: 401 }), 401, "Could not parse"],
  ];
  for (const [name, respond, status, cause] of failures) {
    it(`${name} gives a ${status} that is not retried`, options, async () => {
      await using proxy = startProxy(respond);
      for (const stream of MODES) {
        const error = await assertRejects(() => proxy.ask(stream), APIError, cause);
        assertEquals([error.status, error.headers?.get("x-should-retry")], [status, "false"]);
      }
    });
  }

  it("folder holds no stream that is left out above", options, () => {
    for (const { name } of Deno.readDirSync(FOLDER)) {
      assert(/^(LICENSE|README)/.test(name) || name in EXPECTED || failures.some(([known]) => known === name), name);
    }
  });
});
