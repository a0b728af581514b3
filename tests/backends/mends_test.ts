import { APIError } from "@anthropic-ai/sdk";
import { assertEquals, assertRejects } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { prefixModel } from "../support/prefix_model.ts";
import { ask, inMemory, MODES, pause, startProxy, THINK } from "../support/proxy.ts";
import { type Item, type Json, reasoning, sse, text, upstreamEvents } from "../support/script.ts";
import { assistant, result, say, tool, use, user } from "../support/translate.ts";
import { failure, hello, inTurn, liveReply, type Responder } from "../support/upstream.ts";

const UNREADABLE = { code: "invalid_encrypted_content" };
const WITH_REASONING = {
  messages: [user(say("A")), assistant({ type: "thinking", thinking: "", signature: "tt1.rs_1.x" }, say("B"))],
};

describe("reasoning that the upstream cannot read", () => {
  const afterwards: [string, Item[], number][] = [
    ["reasons again", [reasoning("Hm", ""), text("Hi")], 2],
    ["never reasons again", [text("Hi")], 0],
  ];
  for (const [what, items, kept] of afterwards) {
    it(`costs one retry, once, though every turn meets a new proxy and the model ${what}`, async () => {
      let reply = [reasoning("Hm", ""), text("Hi")];
      const model = prefixModel(() => reply);
      const messages = [user(say("Start"))];
      const seen = [];
      for (let turn = 0; turn < 5; turn++) {
        if (turn === 2) [model.state.account, reply] = ["second", items];
        await using proxy = startProxy(model.respond);
        const { content } = await proxy.ask(turn % 2 === 0, { ...THINK, model: "gpt-6.2-sol", messages });
        messages.push(assistant(...content), user(say("More")));
        seen.push([proxy.requests.length, proxy.records[0].droppedReasoning]);
      }
      assertEquals(seen, [[1, {}], [1, {}], [2, { unreadable: 2 }], [1, {}], [1, {}]]);
      assertEquals([model.bills.at(-1)!.replayed, model.sum("dropped")], [kept, 0]);
    });
  }

  it("costs one retry, once, for a client that takes no thinking blocks", async () => {
    await using proxy = startProxy(inTurn(failure(400, UNREADABLE), hello));
    for (const stream of MODES) assertEquals((await proxy.ask(stream, WITH_REASONING)).content, [say("Hello")]);
    assertEquals([proxy.requests.map(({ body }) => body.input.length), proxy.records.length], [[3, 2, 2], 2]);
  });

  it("is not tried a third time", async () => {
    await using proxy = startProxy(failure(400, UNREADABLE));
    assertEquals((await assertRejects(() => proxy.ask(true, WITH_REASONING), APIError)).status, 400);
    assertEquals(proxy.requests.length, 2);
  });

  it("has its connection closed before the retry", async () => {
    const order: string[] = [];
    const refusal = new ReadableStream({
      start: (body) => body.enqueue(new TextEncoder().encode(sse([{ type: "error", error: UNREADABLE }]))),
      cancel: () => void order.push("closed"),
    });
    const bodies = [refusal, sse(upstreamEvents({ items: [] }))];
    const response = await inMemory(() => (order.push("sent"), new Response(bodies.shift())))(ask(WITH_REASONING));
    assertEquals([response.status, order], [200, ["sent", "closed", "sent"]]);
  });

  it("is not tried again once output has begun", async () => {
    const begun = upstreamEvents({ items: [text("Half")] }).slice(0, 5);
    for (const stream of MODES) {
      for (const gapMs of [0, 50]) {
        const live = liveReply();
        await using proxy = startProxy(inTurn(() => {
          live.send(begun);
          const refuse = () => live.send([{ type: "error", error: UNREADABLE }]);
          if (gapMs) pause(gapMs).then(refuse);
          else refuse();
          return live.response;
        }, hello));
        await assertRejects(() => proxy.ask(stream, WITH_REASONING), APIError, "invalid_encrypted_content");
        assertEquals(proxy.requests.length, 1);
      }
    }
  });
});

describe("a way of appending that the upstream refuses", () => {
  const LOADING = {
    tools: [tool("Find"), tool("x", { defer_loading: true })],
    messages: [assistant(use("1", "Find")), user(result("1", [{ type: "tool_reference", tool_name: "x" }]))],
  };
  const lastTypes = (requests: Json[]) => requests.map(({ body }) => body.input.at(-1).type);
  const refusing = (types: RegExp, error: Json): Responder => (body, request) =>
    (body.input.some(({ type }: Json) => types.test(type)) ? failure(400, error) : hello)(body, request);

  const errors = [
    { code: "unsupported_value", param: "input[2].type" },
    { type: "invalid_request_error", message: "Unknown item type additional_tools" },
    { message: "Invalid input" },
  ];
  for (const error of errors) {
    it(`with ${JSON.stringify(error)} gives way to the next, which is remembered`, async () => {
      await using proxy = startProxy(refusing(/additional/, error));
      for (const stream of MODES) await proxy.ask(stream, LOADING);
      assertEquals(lastTypes(proxy.requests), ["additional_tools", "tool_search_output", "tool_search_output"]);
    });
  }

  it("ends in tools at the head of the request", async () => {
    await using proxy = startProxy(refusing(/additional|search/, errors[2]));
    await proxy.ask(true, LOADING);
    assertEquals(proxy.requests.map(({ body }) => body.tools.length), [1, 1, 2]);
  });

  it("is not blamed for a refusal of something else, or remembered if leaving it out did not help", async () => {
    for (const error of [{ code: "cyber_policy" }, { code: "invalid_value", param: "input[1].output" }]) {
      await using proxy = startProxy(failure(400, error));
      await assertRejects(() => proxy.ask(true, LOADING), APIError, error.code);
      assertEquals(proxy.requests.length, 1);
    }
    const refuse = failure(400, errors[2]);
    await using proxy = startProxy(inTurn(refuse, refuse, refuse, hello));
    await assertRejects(() => proxy.ask(true, LOADING), APIError, "Invalid input");
    await proxy.ask(true, LOADING);
    assertEquals([lastTypes(proxy.requests).at(-1), proxy.records.length], ["additional_tools", 2]);
  });
});
