import { APIError } from "@anthropic-ai/sdk";
import { assertEquals, assertRejects } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { startProxy } from "../support/proxy.ts";
import { hello } from "../support/upstream.ts";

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

  it("fall back to the chosen model, and else to the bundled list", async () => {
    await using bare = startProxy();
    assertEquals(await mapped(bare, "claude-sonnet-5", "claude-haiku-4-5"), ["gpt-5.5", "gpt-6-luna"]);
    await using chosen = startProxy(hello, { model: "mine" });
    assertEquals(await mapped(chosen, "claude-sonnet-5", "claude-haiku-4-5"), ["mine", "mine"]);
  });

  it("that are named do not wait for the catalogue", async () => {
    const list = Promise.withResolvers<Response>();
    await using proxy = startProxy(hello, { route: "codex", other: () => list.promise });
    assertEquals(await mapped(proxy, "gpt-5.5", "claude-gpt-6-sol"), ["gpt-5.5", "gpt-6-sol"]);
    list.resolve(Response.json(PLAN));
    assertEquals((await proxy.sdk.models.list()).data[0].id, "next-sol");
  });
});
