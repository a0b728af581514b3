import { APIError } from "@anthropic-ai/sdk";
import { assert, assertEquals, assertRejects } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { dirname } from "node:path";
import { startPlan } from "../support/plan.ts";
import { pause, until } from "../support/proxy.ts";
import { CLI, isWindows } from "../support/sandbox.ts";

const posix = { ignore: isWindows };

describe("a refresh that has been sent", () => {
  const stops = [["claude", "SIGINT"], ["claude", "SIGTERM"], ["doctor", "SIGINT"], ["serve", "SIGHUP"]] as const;
  for (const [command, signal] of stops) {
    it(`is seen through and saved when ${command} gets ${signal}, again and again`, posix, async () => {
      await using plan = startPlan("codex");
      const { sandbox, auth } = plan;
      const path = auth.store(sandbox, "codex", -10);
      const reply = Promise.withResolvers<void>();
      auth.state.delay = () => reply.promise;
      const PATH = dirname(sandbox.write("bin/claude", "#!/bin/sh\nexec /bin/sleep 600", 0o755));
      const flags = [...plan.flags, ...command === "serve" ? ["--port", "0"] : []];
      const process = sandbox.spawn([...CLI, command, ...flags], { ...auth.env, PATH });
      await until(() => auth.state.refreshes);
      for (const _ of [1, 2, 3]) await pause(100).then(() => process.child.kill(signal));
      await until(() => process.output.stderr.includes("waiting to save a refreshed login"));
      reply.resolve();
      await process.done;
      assertEquals([auth.lives(path), auth.state.refreshes], [true, 1]);
    });
  }

  it("is saved though its reply takes 32 s", { ignore: !Deno.env.get("SLOW") }, async () => {
    await using plan = startPlan("codex");
    const path = plan.auth.store(plan.sandbox, "codex", -10);
    plan.auth.state.delay = () => pause(32_000);
    assertEquals((await (await plan.serve()).ask(false)).stop_reason, "end_turn");
    assert(plan.auth.lives(path));
  });
});

describe("a token that is due for a refresh but still good", () => {
  it("is used without waiting for the sign-in server", async () => {
    await using plan = startPlan("codex");
    const path = plan.auth.store(plan.sandbox, "codex", 200);
    const reply = Promise.withResolvers<void>();
    plan.auth.state.delay = () => reply.promise;
    assertEquals((await (await plan.serve()).ask(false)).stop_reason, "end_turn");
    await until(() => plan.auth.state.refreshes);
    reply.resolve();
    await until(() => plan.auth.lives(path));
  });
});

describe("a lock that another process holds", () => {
  for (const lifetime of [200, -10]) {
    const what = lifetime > 0 ? "no request whose token is good" : "no shutdown";
    it(`holds up ${what}`, posix, async () => {
      await using plan = startPlan("codex");
      const path = plan.auth.store(plan.sandbox, "codex", lifetime);
      using lock = await Deno.open(`${path}.lock`, { create: true, write: true });
      await lock.lock(true);
      const proxy = await plan.sandbox.serve([...plan.flags, "--grace", "0"], plan.auth.env);
      const reply = proxy.post().then(async (response) => (await response.text(), response.status));
      await (lifetime > 0 ? reply : pause(300));
      proxy.child.kill("SIGTERM");
      assertEquals([await reply, (await proxy.done).code, plan.auth.state.refreshes], [lifetime > 0 ? 200 : 529, 0, 0]);
    });
  }
});

describe("a refresh", () => {
  it("that a gateway refuses does not count as the end of the login", async () => {
    await using plan = startPlan("codex");
    plan.auth.store(plan.sandbox, "codex", -10);
    plan.auth.state.blocked = new Response("<html>Bad Request</html>", { status: 400 });
    const proxy = await plan.serve();
    assertEquals((await assertRejects(() => proxy.ask(false), APIError, "HTTP 400")).status, 502);
    plan.auth.state.blocked = undefined;
    assertEquals((await proxy.ask(false)).stop_reason, "end_turn");
  });

  it("by root leaves the file and its lock to their owner", { ignore: Deno.uid() !== 0 }, async () => {
    await using plan = startPlan("codex");
    const path = plan.auth.store(plan.sandbox, "codex", -10);
    Deno.chownSync(path, 1234, 5678);
    await (await plan.serve()).ask(false);
    for (const { uid, gid } of [path, `${path}.lock`].map(Deno.statSync)) assertEquals([uid, gid], [1234, 5678]);
    assertEquals(plan.auth.state.refreshes, 1);
  });
});
