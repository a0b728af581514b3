import { APIError } from "@anthropic-ai/sdk";
import { assertEquals, assertRejects } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { pause, startProxy, until } from "../support/proxy.ts";
import { assistant, say, user } from "../support/translate.ts";
import { failure, hello, inTurn } from "../support/upstream.ts";

const levels = (...efforts: string[]) => efforts.map((effort) => ({ effort }));
const PLAN = {
  models: [
    { slug: "next-luna", priority: 2, visibility: "list" },
    { slug: "secret", priority: 0, visibility: "hide" },
    {
      slug: "next-sol",
      priority: 1,
      context_window: 500_000,
      supported_reasoning_levels: levels("medium", "high", "ultra"),
    },
  ],
};

async function mapped(proxy: ReturnType<typeof startProxy>, ...names: string[]): Promise<string[]> {
  for (const model of names) assertEquals((await proxy.ask(false, { model })).model, model);
  return proxy.requests.slice(-names.length).map(({ body }) => body.model);
}

describe("models", () => {
  it("are listed with their aliases, page by page, from one call upstream", async () => {
    const paths: string[] = [];
    await using proxy = startProxy(hello, {
      route: "codex",
      other: ({ path }) => (paths.push(path), Response.json(PLAN)),
    });
    const ids = (await Array.fromAsync(proxy.sdk.models.list({ limit: 3 }))).map(({ id }) => id);
    assertEquals(ids, ["next-sol", "next-luna", "claude-next-sol", "claude-next-luna"]);
    assertEquals((await proxy.sdk.models.retrieve("claude-next-sol")).max_input_tokens, 500_000);
    assertEquals((await assertRejects(() => proxy.sdk.models.retrieve("other"), APIError)).status, 404);
    assertEquals(paths, ["/models?client_version=0.177.0"]);
  });

  it("stand in for Claude's names, with the catalogue's efforts", async () => {
    await using proxy = startProxy(hello, { route: "codex", other: () => Response.json(PLAN) });
    const names = ["claude-opus-5", "claude-3-5-haiku-latest", "claude-next-luna", "claude-novel-9", "mine"];
    assertEquals(await mapped(proxy, ...names), ["next-sol", "next-luna", "next-luna", "next-sol", "mine"]);
    await proxy.ask(false, { model: "next-sol", output_config: { effort: "max" } });
    assertEquals([0, -1].map((n) => proxy.requests.at(n)!.body.reasoning.effort), ["medium", "high"]);
  });

  it("come from a local server's list, without its embedding models", async () => {
    await using proxy = startProxy(hello, {
      other: () => Response.json({ data: [{ id: "embed" }, { id: "org/local" }] }),
    });
    assertEquals(await mapped(proxy, "claude-sonnet-5", "claude-haiku-4-5"), ["org/local", "org/local"]);
    assertEquals((await proxy.sdk.models.retrieve("org/local")).id, "org/local");
  });

  it("have the window that a server states, and else that of their family", async () => {
    const data = [
      { id: "gpt-5.5", meta: null },
      { id: "vllm", max_model_len: 40_960 },
      { id: "unloaded", meta: { n_ctx: 0, n_ctx_train: 131_072 }, max_model_len: "many" },
    ];
    await using proxy = startProxy(hello, { other: () => Response.json({ data }) });
    const windows = (await proxy.sdk.models.list({ limit: 3 })).data.map((model) => model.max_input_tokens);
    assertEquals(windows, [272_000, 40_960, null]);
  });

  it("fall back to the chosen model, and else to the bundled list", async () => {
    await using bare = startProxy();
    assertEquals(await mapped(bare, "claude-sonnet-5", "claude-haiku-4-5"), ["gpt-6.2-sol", "gpt-6-luna"]);
    await using chosen = startProxy(hello, { model: "mine" });
    assertEquals(await mapped(chosen, "claude-sonnet-5", "claude-haiku-4-5"), ["mine", "mine"]);
  });

  it("that are named wait only briefly for the catalogue", async () => {
    const list = Promise.withResolvers<Response>();
    await using proxy = startProxy(hello, { route: "codex", other: () => list.promise });
    assertEquals(await mapped(proxy, "gpt-5.5", "claude-gpt-6-sol"), ["gpt-5.5", "gpt-6-sol"]);
    list.resolve(Response.json(PLAN));
    assertEquals((await proxy.sdk.models.list()).data[0].id, "next-sol");
  });

  it("get the same effort before and after the catalogue has loaded", async () => {
    const other = () => pause(200).then(() => Response.json(PLAN));
    await using proxy = startProxy(hello, { route: "chatgpt", other });
    for (const _ of [1, 2]) await proxy.ask(false, { model: "next-sol", output_config: { effort: "max" } });
    assertEquals(proxy.requests.map(({ body }) => body.reasoning.effort), ["high", "high"]);
  });

  it("take updates where the catalogue says so, whatever their names suggest", async () => {
    const models = [["gpt-6.2-sol", false], ["gpt-6-luna", true]]
      .map(([slug, supports_reasoning_effort_updates]) => ({ slug, supports_reasoning_effort_updates }));
    await using proxy = startProxy(hello, { route: "codex", other: () => Response.json({ models }) });
    const messages = [user(say("A")), assistant(say("B")), { role: "system", output_config: { effort: "high" } }];
    for (const { slug } of models) await proxy.ask(false, { model: slug, messages });
    const sent = proxy.requests.map(({ body }) => [body.reasoning.effort, body.input.at(-1).type]);
    assertEquals(sent, [["high", "message"], ["low", "configuration_update"]]);
    assertEquals(proxy.records.map(({ effort }) => effort), ["high", "high"]);
  });

  it("get the nearest effort that a refusal lists, where there is no catalogue, and from then on at once", async () => {
    const message = "Unsupported value: 'low' is not supported. Supported values are: 'medium', 'high', and 'xhigh'.";
    await using proxy = startProxy(inTurn(failure(400, { param: "reasoning.effort", message }), hello));
    for (const _ of [1, 2]) await proxy.ask(false, { model: "gpt-5.4-pro" });
    assertEquals(proxy.requests.map(({ body }) => body.reasoning.effort), ["low", "medium", "medium"]);
    assertEquals(proxy.records.map(({ effort }) => effort), ["medium", "medium"]);
  });

  it("are listed again after 30 s if that has failed, and else after 30 minutes", async () => {
    const lists = [
      new Response(null, { status: 503 }),
      ...["qwen3", "qwen4"].map((id) => Response.json({ data: [{ id }] })),
    ];
    await using proxy = startProxy(hello, { other: () => lists.shift()! });
    const { now } = Date;
    const after = async (ms: number) => {
      Date.now = () => now() + ms;
      return (await mapped(proxy, "claude-opus-5"))[0];
    };
    try {
      assertEquals([await after(0), await after(31_000), await after(29 * 60_000)], ["gpt-6.2-sol", "qwen3", "qwen3"]);
      assertEquals(lists.length, 1);
      await after(31 * 60_000);
      await until(async () => await after(31 * 60_000) === "qwen4");
    } finally {
      Date.now = now;
    }
  });

  it("are asked for as a recent client on chatgpt, and on api start with the bundled default", async () => {
    const paths: string[] = [];
    const data = ["gpt-5.5", "gpt-6.3-astra", "gpt-6.2-sol"].map((id) => ({ id }));
    for (const route of ["chatgpt", "api"] as const) {
      await using proxy = startProxy(hello, {
        route,
        other: ({ path }) => (paths.push(path), Response.json({ data })),
      });
      assertEquals(await mapped(proxy, "claude-opus-5"), ["gpt-6.2-sol"]);
    }
    assertEquals(paths, ["/models?client_version=0.177.0", "/models"]);
  });
});
