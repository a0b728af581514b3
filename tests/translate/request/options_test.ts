import { assert, assertEquals, assertNotEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { assertFitOpenAiTypes } from "../../support/openai_types.ts";
import { THINK } from "../../support/proxy.ts";
import type { Json } from "../../support/script.ts";
import { assistant, bodies, say, translated, user } from "../../support/translate.ts";

const effort = (fields: Json) => translated(fields).reasoning?.effort;
const budget = (budget_tokens: number) => ({ thinking: { type: "enabled", budget_tokens } });

describe("request options", () => {
  it("take the effort from the latest statement, and else from the budget", () => {
    assertEquals([1024, 10_000, 31_999, 64_000].map((n) => effort(budget(n))), ["low", "medium", "high", "xhigh"]);
    assertEquals(effort({ ...budget(64_000), output_config: { effort: "low" } }), "low");
    const messages = [
      user(say("Hi")),
      ...["xhigh", "medium"].map((e) => ({ role: "system", output_config: { effort: e } })),
    ];
    assertEquals(effort({ output_config: { effort: "low" }, messages }), "medium");
  });

  it("clamp the effort to the model's, and leave it alone for an unknown model", () => {
    const models = ["gpt-5", "gpt-5.5", "gpt-6-luna", "gpt-9-new", "local", "gpt-4.1"];
    const efforts = models.map((model) => effort({ model, output_config: { effort: "max" } }));
    assertEquals(efforts, ["high", "xhigh", "max", "max", "max", undefined]);
  });

  it("ask for summaries only where the client will see them", () => {
    assertEquals(translated(THINK).reasoning, { effort: "medium", summary: "auto" });
    assertEquals(translated({ thinking: { type: "adaptive", display: "omitted" } }).reasoning, { effort: "medium" });
    assertEquals(translated({ thinking: { type: "disabled" } }).reasoning, { effort: "low" });
    assertEquals(translated({ model: "local" }).reasoning, undefined);
  });

  it("send limits, sampling and fast mode where the route and model take them", () => {
    const fields = { max_tokens: 1, temperature: 0, top_p: 0.5, speed: "fast" };
    const sent = (body: Json) => [body.max_output_tokens, body.temperature, body.top_p, body.service_tier];
    const no = undefined;
    assertEquals(sent(translated({ ...fields, model: "gpt-4.1" })), [16, 0, 0.5, "priority"]);
    assertEquals(sent(translated(fields)), [16, no, no, "priority"]);
    assertEquals(sent(translated({ ...fields, model: "gpt-4.1" }, { route: "codex" })), [no, no, no, "priority"]);
    assertEquals(sent(translated(fields, { route: "chatgpt" })), [no, no, no, no]);
  });

  it("make an output schema strict only if it qualifies", () => {
    const object = (properties: Json, required = Object.keys(properties)) => (
      { type: "object", properties, required, additionalProperties: false }
    );
    const strict = (schema: Json) =>
      translated({ output_config: { format: { type: "json_schema", schema } } }).text.format.strict;
    const string = { type: "string" };
    assert(strict(object({ a: string, b: { type: "array", items: object({ c: string }) } })));
    assert(!strict(object({ a: string }, [])));
    assert(!strict(object({ a: { type: "array", items: { type: "object" } } })));
    assert(!strict(object({ a: { allOf: [string] } })));
    assert(!strict(object({ a: { ...string, format: "uri" } })));
  });

  it("ignore unknown fields, and send none of them on", () => {
    const body = translated({
      safeguards: { cwd: "/secret" },
      context_management: {},
      metadata: { user_id: "secret" },
    });
    assert(!JSON.stringify(body).includes("secret"));
  });

  it("derive the cache key from the session, and else from the opening", () => {
    const key = (fields: Json, sessionId?: string) => translated(fields, { sessionId }).prompt_cache_key;
    const opening = [user(say("One"))];
    assertEquals(key({}, "s1"), key({ messages: opening, metadata: { user_id: '{"session_id":"s1"}' } }));
    assertNotEquals(key({}, "s1"), key({}, "s2"));
    assertEquals(key({ messages: opening }), key({ messages: [...opening, assistant(say("A")), user(say("B"))] }));
    assertNotEquals(key({ messages: opening }), key({ messages: [user(say("Two"))] }));
  });

  it("give the least effort to Claude Code's session titles, but not to another client's", () => {
    const schema = { type: "object", properties: { title: { type: "string" } } };
    const output_config = { effort: "high", format: { type: "json_schema", schema } };
    const metadata = { user_id: '{"session_id":"a"}' };
    const requests = [{ metadata }, {}, { metadata, thinking: { type: "adaptive" } }];
    const efforts = requests.map((fields) => translated({ output_config, ...fields }).reasoning.effort);
    assertEquals(efforts, ["low", "high", "high"]);
  });

  it("fit OpenAI's request types in every case above", () => assertFitOpenAiTypes(bodies));
});
