import { APIError } from "@anthropic-ai/sdk";
import { assert, assertEquals, assertRejects } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { startPlan } from "../support/plan.ts";
import { until } from "../support/proxy.ts";
import { isWindows } from "../support/sandbox.ts";
import { failure } from "../support/upstream.ts";

const readJson = (path: string) => JSON.parse(Deno.readTextFileSync(path));

// The launcher's stand-in for Claude Code is a shell script.
for (const route of isWindows ? ["codex"] as const : ["chatgpt", "codex"] as const) {
  describe(`a ${route} login`, () => {
    it("is refreshed once by two processes and forty requests, and its file keeps its fields and mode", async () => {
      await using plan = startPlan(route);
      const path = plan.auth.store(plan.sandbox, route);
      const proxies = await Promise.all([plan.serve(), plan.serve()]);
      plan.auth.store(plan.sandbox, route, -10, 0o640);
      await Promise.all(Array.from({ length: 40 }, (_, n) => proxies[n % 2].ask(n % 3 === 0)));

      const file = readJson(path);
      assertEquals([plan.auth.state.refreshes, file.future, file.tokens.future], [1, "kept", "kept"]);
      assert(plan.auth.state.valid.has(file.tokens.access_token));
      if (!isWindows) assertEquals(Deno.statSync(path).mode! & 0o777, 0o640);
    });

    it("is refreshed and tried once more on a 401, and no more than that", async () => {
      await using plan = startPlan(route, { respond: failure(401, { message: "Still no" }) });
      plan.auth.store(plan.sandbox, route);
      const proxy = await plan.serve();
      const error = await assertRejects(() => proxy.ask(true), APIError, " login`");
      assertEquals([error.status, error.headers?.get("x-should-retry")], [401, "false"]);
      assertEquals([plan.auth.state.refreshes, plan.upstream.requests.length], [1, 2]);
    });

    it("that is missing or has ended gives a 401, until a new one is picked up without a restart", async () => {
      await using plan = startPlan(route);
      const first = plan.auth.store(plan.sandbox, route);
      const proxy = await plan.serve();
      Deno.removeSync(first);
      await assertRejects(() => proxy.ask(false), APIError, " login`");

      const path = plan.auth.store(plan.sandbox, route, -10);
      const ended = JSON.stringify({ ...readJson(path), tokens: { ...readJson(path).tokens, refresh_token: "spent" } });
      Deno.writeTextFileSync(path, ended);
      for (const _ of [1, 2]) await assertRejects(() => proxy.ask(false), APIError, "refresh_token_reused");
      assertEquals([plan.auth.state.refreshes, Deno.readTextFileSync(path)], [1, ended]);

      plan.auth.store(plan.sandbox, route);
      assertEquals((await proxy.ask(false)).stop_reason, "end_turn");
    });

    it("is used while it lasts if the refresh fails", async () => {
      await using plan = startPlan(route);
      plan.auth.state.isDown = true;
      plan.auth.store(plan.sandbox, route, 200);
      const proxy = await plan.serve();
      for (const _ of [1, 2]) assertEquals((await proxy.ask(false)).stop_reason, "end_turn");
      await until(() => plan.auth.state.refreshes);
      await proxy.ask(false);
      assertEquals(plan.auth.state.refreshes, 1);
    });
  });
}

describe("the Codex CLI's auth.json", () => {
  it("works with a byte-order mark, and gets a precise message in API-key mode or half written", async () => {
    await using plan = startPlan("codex");
    const path = plan.auth.store(plan.sandbox, "codex");
    const whole = Deno.readTextFileSync(path);
    const proxy = await plan.serve();
    Deno.writeTextFileSync(path, `\uFEFF${whole}\r\n`);
    assertEquals((await proxy.ask(false)).stop_reason, "end_turn");
    Deno.writeTextFileSync(path, '{"OPENAI_API_KEY":"made-up"}');
    await assertRejects(() => proxy.ask(false), APIError, "API-key mode");
    Deno.writeTextFileSync(path, whole.slice(0, 200));
    await assertRejects(() => proxy.ask(false), APIError, "half written");
  });

  it("marks the requests of a FedRAMP account, and no others", async () => {
    await using plan = startPlan("codex");
    const path = plan.auth.store(plan.sandbox, "codex");
    const proxy = await plan.serve();
    await proxy.ask(false);
    const claims = JSON.stringify({ "https://api.openai.com/auth": { chatgpt_account_is_fedramp: true } });
    const id_token = `e30.${Buffer.from(claims).toString("base64url")}.x`;
    Deno.writeTextFileSync(path, JSON.stringify({ tokens: { ...readJson(path).tokens, id_token } }));
    await proxy.ask(false);
    assertEquals(plan.upstream.requests.map(({ headers }) => headers.get("x-openai-fedramp")), [null, "true"]);
  });

  it("stays a symbolic link through a refresh", { ignore: isWindows }, async () => {
    await using plan = startPlan("codex");
    const path = plan.auth.store(plan.sandbox, "codex", -10);
    const target = plan.sandbox.write("dotfiles/auth.json", "");
    Deno.renameSync(path, target);
    Deno.symlinkSync(target, path);
    await (await plan.serve()).ask(false);
    assert(Deno.lstatSync(path).isSymlink && readJson(target).last_refresh);
  });
});
