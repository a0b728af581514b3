import { assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import * as fc from "fast-check";
import type { UsageRecord } from "../../mod.ts";
import { readTraits } from "../../src/server/request_traits.ts";
import { record, sql, writeLedger } from "../support/records.ts";
import { createSandbox } from "../support/sandbox.ts";
import type { Json } from "../support/script.ts";

const SESSION = new Headers({ "x-claude-code-session-id": "session" });
const tool = (name: string) => ({ name, description: "Does it.", input_schema: { properties: { path: {} } } });
const turns = (...texts: unknown[]) => texts.map((content, n) => ({ role: n % 2 ? "assistant" : "user", content }));

const FIRST = {
  system: [{ type: "text", text: "x-anthropic-billing-header: 1" }, {
    type: "text",
    text: "It is 4 January. Be brief.",
  }],
  tools: [tool("Read")],
  messages: turns("Fix it.", "Where?", [{ type: "text", text: "Here.", cache_control: {} }]),
};
const SECOND = {
  ...FIRST,
  system: FIRST.system.with(0, { type: "text", text: "x-anthropic-billing-header: 2" }),
  messages: turns("Fix it.", "Where?", "Here.", "Done.", "Thanks."),
};

function turn(request: Json, input: number, read: number | null, fields: Partial<UsageRecord> = {}): UsageRecord {
  const usage = { input_tokens: input - (read ?? 0), cache_read_input_tokens: read };
  return record(0, { ...readTraits(SESSION, request), ...fields }, usage);
}

/** What the ledger says of the last of these, after a first turn of 30,000 tokens. Each has a proxy of its own. */
async function missOf(...later: UsageRecord[]) {
  await using sandbox = createSandbox();
  for (const each of [turn(FIRST, 30_000, 0), ...later]) writeLedger(sandbox.ledger, [each]);
  return Object.values(sql(sandbox.ledger, "SELECT miss_cause, missed_tokens FROM requests").at(-1)!);
}

describe("a cache miss", () => {
  const newTools = { tools: [tool("Read"), tool("Edit")] };
  const edited = { messages: SECOND.messages.with(2, { role: "user", content: "There." }) };
  const later = { time: 20 * 60_000 };
  const cases: [cause: string, request: Json, read: number, fields?: Partial<UsageRecord>][] = [
    ["unknown", {}, 0],
    ["unknown", FIRST, 0],
    ["unknown", { tools: [tool("Read"), { ...tool("Later"), defer_loading: true }] }, 0],
    ["idle", {}, 0, later],
    ["idle", edited, 0, later],
    ["upstream", {}, 0, { upstream: "local", model: "qwen3" }],
    ["model", newTools, 0, { model: "gpt-6-sol" }],
    ["system_prompt", { system: "It is 5 January. Be brief." }, 5000],
    ["tools", newTools, 0],
    ["effort", {}, 0, { effort: "low" }],
    ["history", edited, 20_000, later],
    ["history", { ...edited, ...newTools }, 20_000, { effort: "low" }],
    ["compaction", { messages: turns("This session is being continued from a previous conversation.") }, 20_000],
  ];
  for (const [n, [cause, request, read, fields]] of cases.entries()) {
    it(`is put down to ${cause}, with its tokens (${n})`, async () => {
      assertEquals(await missOf(turn({ ...SECOND, ...request }, 34_000, read, fields)), [cause, 30_000 - read]);
    });
  }

  it("is not new input, a rounding, a count that is missing, or the first turn of another thread", async () => {
    const others = [{ agentId: "a" }, { conversationId: "b" }, { purpose: "permission_check" }, { purpose: "title" }];
    const hits = [turn(SECOND, 90_000, 29_056), turn(SECOND, 34_000, null)];
    for (const each of [...hits, ...others.map((fields) => turn(SECOND, 34_000, 0, fields as Json))]) {
      assertEquals(await missOf(each), [null, null]);
    }
  });

  it("is not made up from a request that ran beside the conversation", async () => {
    const beside = turn({ messages: turns("Something else.") }, 80_000, 0);
    assertEquals(await missOf(beside, turn(SECOND, 60_000, 30_000)), [null, null]);
  });
});

describe("a request's traits", () => {
  it("are read from any JSON object", () => {
    const keys = fc.constantFrom(
      "role",
      "content",
      "type",
      "text",
      "name",
      "input_schema",
      "properties",
      "format",
      "id",
    );
    const words = fc.constantFrom("user", "system", "assistant", "tool_result", "web_search");
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 5 },
        words,
        fc.jsonValue(),
        fc.array(tie("value")),
        fc.dictionary(keys, tie("value")),
      ),
    }));
    const fields = fc.dictionary(fc.constantFrom("system", "tools", "messages", "output_config", "thinking"), value);
    fc.assert(fc.property(fields, (request) => Number.isInteger(readTraits(SESSION, request).fingerprint.history)), {
      seed: 16,
      numRuns: 1000,
    });
    const nested = JSON.parse('[{"type":"tool_result","content":'.repeat(5000) + "0" + "}]".repeat(5000));
    assertEquals(readTraits(SESSION, { messages: turns(nested) }).project, null);
  });

  it("take Claude Code's hint over the request's form, and know an SDK's compaction", () => {
    const hinted = (hint: string) => new Headers([...SESSION, ["x-claude-code-request-class", hint]]);
    const purposes = [
      readTraits(hinted("auxiliary"), FIRST),
      readTraits(hinted("compaction"), FIRST),
      readTraits(hinted("main"), {}),
      readTraits(SESSION, {}),
      readTraits(new Headers(), {}),
      readTraits(new Headers(), { compaction: { type: "summarize" } }),
    ].map(({ purpose }) => purpose);
    assertEquals(purposes, ["other", "compaction", "main", "other", "main", "compaction"]);
  });

  it("know a suggested prompt and a side question without a hint, and only in the last message", () => {
    const purposeOf = (...messages: string[][]) => {
      const toMessage = (texts: string[]) => ({ role: "user", content: texts.map((text) => ({ type: "text", text })) });
      return readTraits(SESSION, { ...FIRST, messages: messages.map(toMessage) }).purpose;
    };
    const suggestion = ["[SUGGESTION MODE: Suggest what comes next.]"];
    const question = ["<system-reminder>This is a side question from the user.</system-reminder>", "Why?"];
    const purposes = [purposeOf(suggestion), purposeOf(question), purposeOf(question, ["Go on"])];
    assertEquals(purposes, ["other", "other", "main"]);
  });

  it("have a folder only where Claude Code gives one, and never a line of the user's", () => {
    const projectOf = (request: Json) => readTraits(SESSION, request).project;
    const note = {
      role: "system",
      content: "# Environment\r\n - Primary working directory: C:\\My Shop\r\n - Shell: x",
    };
    assertEquals(projectOf({ messages: [...turns("Hi"), note] }), "C:\\My Shop");
    assertEquals(projectOf({ system: "<env>\nWorking directory: /srv/shop\n</env>" }), "/srv/shop");
    assertEquals(projectOf({ messages: turns("Working directory: /my secret") }), null);
    assertEquals(projectOf({ system: "Working directory: a secret" }), null);
  });
});
