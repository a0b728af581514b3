import { NotFoundError } from "@anthropic-ai/sdk";
import { betaMemoryTool } from "@anthropic-ai/sdk/helpers/beta/memory";
import { betaZodTool } from "@anthropic-ai/sdk/helpers/beta/zod";
import { zodOutputFormat } from "@anthropic-ai/sdk/helpers/zod";
import { BetaLocalFilesystemMemoryTool } from "@anthropic-ai/sdk/tools/memory/node";
import { assertEquals, assertMatch, assertRejects, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { z } from "zod";
import { ASK, MODES, startProxy } from "../support/proxy.ts";
import { createSandbox } from "../support/sandbox.ts";
import { call, type Json, reasoning, text } from "../support/script.ts";
import { failure, inTurn } from "../support/upstream.ts";

const doubler = (name: string) =>
  betaZodTool({ name, description: "Doubles.", inputSchema: z.object({ n: z.number() }), run: ({ n }) => `${n * 2}` });
const RUN = { ...ASK, thinking: { type: "adaptive" as const }, tools: [doubler("double")] };
const round = (n: number, name = "double") => ({ items: [reasoning("Hm", `sealed-${n}`), call(name, { n })] });
const says = (...texts: string[]) => ({ items: texts.map((each) => text(each)) });
const outputs = ({ input }: Json) => input.flatMap((item: Json) => item.output ?? []);
const lastText = ({ content }: Json) => content.at(-1).text;

describe("the TypeScript SDK's tool runner", () => {
  for (const stream of MODES) {
    const mode = stream ? "streaming" : "not streaming";

    it(`finishes a task of several rounds, each extending the one before, ${mode}`, async () => {
      await using proxy = startProxy(inTurn(round(1), round(2), round(3), round(4), says("Done.")));
      assertEquals(lastText(await proxy.sdk.beta.messages.toolRunner({ ...RUN, stream })), "Done.");
      const bodies = proxy.requests.map(({ body }) => body);
      assertEquals([bodies.length, outputs(bodies[4])], [5, ["2", "4", "6", "8"]]);
      for (const before of bodies) {
        assertEquals({ ...bodies[4], input: bodies[4].input.slice(0, before.input.length) }, before);
      }
    });

    it(`compacts from the cached prefix, and goes on with the summary and the tools it added, ${mode}`, async () => {
      const summary = { items: [reasoning("Hm", "sealed"), text("So far: 2.")] };
      await using proxy = startProxy(inTurn(round(1), round(2), summary, round(3, "twice"), says("Done.")));
      const runner = proxy.sdk.beta.messages.toolRunner({ ...RUN, stream });
      const reasons = [];
      for await (const reply of runner) {
        reasons.push(("finalMessage" in reply ? await reply.finalMessage() : reply).stop_reason);
        if (reasons.length === 1) runner.addTools(doubler("twice"));
        if (reasons.length === 2) runner.compactBeforeNextTurn();
      }
      assertEquals(reasons, ["tool_use", "tool_use", "compaction", "tool_use", "end_turn"]);
      const [, before, asked, after, last] = proxy.requests.map(({ body }) => body);
      assertEquals([asked.tools, asked.input.slice(0, before.input.length)], [before.tools, before.input]);
      assertEquals([asked.tool_choice, after.input[0].content[0].text], ["none", "So far: 2."]);
      assertStringIncludes(JSON.stringify(after), '"name":"twice"');
      assertEquals(outputs(last), ["6"]);
    });
  }

  it("keeps notes with the SDK's own memory tool", async () => {
    await using sandbox = createSandbox();
    const path = "/memories/a.txt";
    const commands = [
      { command: "create", path, file_text: "one\ntwo" },
      { command: "str_replace", path, old_str: "two", new_str: "three" },
      { command: "insert", path, insert_line: 1, insert_text: "two" },
      { command: "view", path, view_range: [2, 2] },
      { command: "rename", old_path: path, new_path: "/memories/b.txt" },
    ];
    await using proxy = startProxy(
      inTurn(...commands.map((input) => ({ items: [call("memory", input)] })), says("Ok")),
    );
    const tools = [betaMemoryTool(await BetaLocalFilesystemMemoryTool.init(sandbox.work))];
    await proxy.sdk.beta.messages.toolRunner({ ...ASK, tools });
    assertEquals(sandbox.read("work/memories/b.txt").trim(), "one\ntwo\nthree");
    const offered = Object.keys(proxy.requests[0].body.tools[0].parameters.properties);
    assertEquals(new Set(commands.flatMap(Object.keys)), new Set(offered));
  });
});

describe("a request for a compaction", () => {
  const compaction = { type: "summarize" };

  it("uses the client's instructions, unless they are blank, and gives one block", async () => {
    await using proxy = startProxy(() => says("One.", "Two."));
    for (const instructions of ["In French.", " "]) {
      const { content, usage } = await proxy.ask(false, { compaction: { ...compaction, instructions } });
      assertEquals(content, [{ type: "compaction", content: "One.\n\nTwo.", encrypted_content: null }]);
      assertEquals(usage.output_tokens_details, { thinking_tokens: 163 });
    }
    const asked = proxy.requests.map(({ body }) => body.input.at(-1).content[0].text);
    assertMatch(asked.join("|"), /^In French\.\|The conversation so far/);
    assertEquals(proxy.records.length, 2);
  });

  it("gives no summary that was cut short or is empty", async () => {
    const cut = { ...says("So f"), end: { incomplete_details: { reason: "max_output_tokens" } } };
    for (const [answer, reason] of [[cut, "max_tokens"], [says(" "), "end_turn"]] as const) {
      await using proxy = startProxy(() => answer);
      const { content, stop_reason } = await proxy.ask(false, { compaction });
      assertEquals([content[0].content, stop_reason], [null, reason]);
    }
  });

  it("gets the upstream's failure with its status", async () => {
    await using proxy = startProxy(failure(429, { code: "rate_limit_exceeded" }));
    const response = await proxy.post({ compaction, stream: true });
    assertEquals([response.status, (await response.json()).error.type], [429, "rate_limit_error"]);
  });

  it("is counted as if it were none", async () => {
    await using proxy = startProxy();
    const count = async (fields: Json) => await (await proxy.post(fields, {}, "/v1/messages/count_tokens")).json();
    assertEquals(await count({ compaction }), await count({}));
  });
});

describe("the TypeScript SDK's", () => {
  it("thread sends its whole conversation when the proxy has lost it", async () => {
    await using proxy = startProxy(inTurn(says("A"), says("B"), says("C")));
    const thread = proxy.sdk.beta.messages.thread({ model: ASK.model, max_tokens: 1024, system: "Be brief." });
    await thread.send({ role: "user", content: "1" });
    await thread.stream({ role: "user", content: "2" }).finalMessage();
    assertEquals(lastText(await thread.send({ role: "user", content: "3" })), "C");
    const said = proxy.requests[2].body.input.map(({ content }: Json) => content[0].text ?? content);
    assertEquals(said, ["Be brief.", "1", "A", "2", "B", "3"]);
  });

  it("parse and stream give the parsed output", async () => {
    await using proxy = startProxy(() => ({ items: [reasoning("Hm", "sealed"), text('{"sum":4}')] }));
    const params = { ...ASK, output_config: { format: zodOutputFormat(z.object({ sum: z.number() })) } };
    assertEquals((await proxy.sdk.messages.parse(params)).parsed_output, { sum: 4 });
    assertEquals((await proxy.sdk.messages.stream(params).finalMessage()).parsed_output, { sum: 4 });
    assertEquals(proxy.requests[0].body.text.format.strict, true);
  });

  it("beta calls count tokens and page through the models", async () => {
    await using proxy = startProxy();
    assertEquals(
      (await proxy.sdk.beta.messages.countTokens({ model: ASK.model, messages: ASK.messages })).input_tokens,
      5,
    );
    const firstPage = await proxy.sdk.beta.models.list();
    const ids = (await Array.fromAsync(firstPage)).map(({ id }) => id);
    assertEquals([firstPage.data.length, ids], [
      20,
      (await proxy.sdk.models.list({ limit: 99 })).data.map(({ id }) => id),
    ]);
  });

  it("batches and files are told that they are not served", async () => {
    await using proxy = startProxy();
    const { messages, files } = proxy.sdk;
    await assertRejects(() => messages.batches.create({ requests: [] }), NotFoundError, "batches are not served");
    await assertRejects(() => messages.batches.retrieve("a"), NotFoundError, "batches are not served");
    await assertRejects(() => files.upload({ file: new File(["a"], "a.txt") }), NotFoundError, "Files are not served");
    assertStringIncludes(await (await proxy.post({}, {}, "/messages")).text(), "needs /v1");
  });
});
