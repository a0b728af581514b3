import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { chooseRoute, chooseRouteToServe } from "../../src/cli/choose_route.ts";
import { chatgptLogin } from "../../src/auth/chatgpt.ts";
import { codexLogin } from "../../src/auth/codex.ts";
import { VERSION } from "../../src/util/version.ts";
import { startPlan } from "../support/plan.ts";
import { CLIENT_KEY, clientOf, pause, readUntil, until } from "../support/proxy.ts";
import { CLI, createSandbox, isWindows } from "../support/sandbox.ts";
import { text, upstreamEvents } from "../support/script.ts";
import { inTurn, liveReply, startRawServer, startUpstream } from "../support/upstream.ts";

describe("the command", () => {
  it("has help, a version and a demo that needs no account", async () => {
    await using sandbox = createSandbox();
    assertMatch((await sandbox.cli(["--help"])).stdout, /serve[^]*claude[^]*demo[^]*login[^]*doctor[^]*usage/);
    assertEquals((await sandbox.cli(["--version"])).stdout.trim(), VERSION);
    const { stdout } = await sandbox.cli(["demo"]);
    assertStringIncludes(stdout, "scripted");
    assertEquals(stdout.match(/"reasoning_tokens":163}}\n.*"thinking_tokens":163/g)?.length, 2);
  });
});

describe("serve", () => {
  it("makes a private key once, and prints lines that give it to a shell", { ignore: isWindows }, async () => {
    await using sandbox = createSandbox();
    await using upstream = startUpstream(undefined, { other: () => Response.json({ data: [{ id: "it's $(odd)" }] }) });
    const start = () => sandbox.serve(["--upstream", upstream.url], { THINKTHROUGH_API_KEY: "" });
    const [proxy, other] = await Promise.all([start(), start()]);
    const [lines] = await proxy.waitFor(/export[^]*(?=claude\n)/);
    const names = "ANTHROPIC_AUTH_TOKEN ANTHROPIC_MODEL CLAUDE_CODE_GATEWAY_HINT_HEADERS";
    const { stdout } = await sandbox.spawn(["sh", "-c", `${lines} printenv ${names}`]).done;
    const [key, model, hints] = stdout.split("\n");
    assertEquals([model, hints], ["it's $(odd)", "1"]);
    for (const { url } of [proxy, other]) assertEquals((await clientOf(url, key).ask(false)).stop_reason, "end_turn");
    assertEquals(Deno.statSync(`${sandbox.home}/.thinkthrough/client-key`).mode! & 0o777, 0o600);
    assert(!proxy.output.stdout.includes(key));
  });

  it("logs one line a request, with no prompt, key or raw control character", async () => {
    await using sandbox = createSandbox();
    await using upstream = startUpstream();
    const proxy = await sandbox.serve(["--upstream", upstream.url], { OPENAI_API_KEY: "made-up-openai-key" });
    await proxy.waitFor(/claude\n\n/);
    await proxy.ask(true, { model: "a\nb\x1b[2J", system: "a private prompt" });
    await (await proxy.post({ max_tokens: "a private prompt" })).text();
    const [, log] = await proxy.waitFor(/claude\n\n([^]*refused.*\n)/);
    assertMatch(log, /^\S+ a\\u\{a\}b\\u\{1b\}\[2J→\S+ 200 \d+ms .* thinking=163\n\S+ refused 400 max_tokens: .*\n$/);
    assert(!new RegExp(`private prompt|made-up-openai-key|${CLIENT_KEY}`).test(JSON.stringify(proxy.output)));
  });

  it("takes settings as people type them", async () => {
    await using sandbox = createSandbox();
    await using upstream = startUpstream();
    for (const end of ["/v1/", "/v1/responses", "/v1/responses/ \n"]) {
      const env = {
        OPENAI_BASE_URL: ` ${upstream.url}${end}`,
        OPENAI_API_KEY: ' "Bearer key"\r\n',
        THINKTHROUGH_ROUTE: "",
      };
      await (await sandbox.serve(["--header", 'X-Team:  "blue" ', "--grace", " 5"], {
        ...env,
        THINKTHROUGH_API_KEY: `${CLIENT_KEY}\n`,
      }))
        .ask(false);
      const { path, headers } = upstream.requests.at(-1)!;
      assertEquals([path, headers.get("authorization"), headers.get("x-team")], [
        "/v1/responses",
        "Bearer key",
        "blue",
      ]);
    }
  });

  it("names the setting that is wrong", async () => {
    await using sandbox = createSandbox();
    await using taken = startUpstream();
    const cases: [string[], Record<string, string>, string][] = [
      [["--port", new URL(taken.url).port, "--upstream", taken.url], {}, "already in use"],
      [["--port", "80a"], {}, 'whole number from 0 to 65535, not "80a"'],
      [["--no-auth", "--host", "0.0.0.0"], {}, "only on loopback"],
      [["--route", "openai"], {}, "--route must be chatgpt, codex or api"],
      [["--upstream", "localhost:1234"], {}, "must start with http://"],
      [["--upstream", taken.url], { THINKTHROUGH_ROUTE: "codex" }, "only if --route is given"],
      [[], { OPENAI_API_KEY: "first\nsecond" }, "OPENAI_API_KEY holds a line break"],
    ];
    for (const [args, env, message] of cases) {
      const { code, stderr } = await sandbox.cli(["serve", ...args], env);
      assertEquals([code, stderr.trim().split("\n").length], [1, 1]);
      assertStringIncludes(stderr, message);
    }
  });

  it("prefers a plan to a key, and does not pass over a damaged login", async () => {
    await using plan = startPlan("codex");
    const { sandbox, auth } = plan;
    const logins = {
      chatgpt: chatgptLogin(`${sandbox.home}/.thinkthrough`, auth.url),
      codex: codexLogin(`${sandbox.home}/.codex`, auth.url),
    };
    const api = { key: "key", baseUrl: plan.upstream.url };
    const choose = async () => (await chooseRoute({ api, headers: {}, home: sandbox.home, logins })).upstream;
    assertEquals((await choose()).route, "api");
    sandbox.write(".codex/auth.json", "{");
    assertEquals((await choose()).route, "codex");
    auth.store(sandbox, "chatgpt");
    assertEquals([(await choose()).route, (await choose()).baseUrl], ["chatgpt", undefined]);
  });

  it("takes a Codex login in place of Sign in with ChatGPT", async () => {
    await using plan = startPlan("codex");
    const { sandbox, auth } = plan;
    for (const route of ["chatgpt", "codex"] as const) auth.store(sandbox, route);
    const logins = {
      chatgpt: chatgptLogin(`${sandbox.home}/.thinkthrough`, auth.url),
      codex: codexLogin(`${sandbox.home}/.codex`, auth.url),
    };
    const { upstream } = await chooseRouteToServe({ api: { key: "key" }, headers: {}, home: sandbox.home, logins });
    assertEquals(upstream.route, "codex");
  });

  it("otherwise stops and explains, and bills a signed-in user's key only with --route api", async () => {
    await using plan = startPlan("chatgpt");
    const { sandbox, auth } = plan;
    assertMatch((await sandbox.cli(["serve", "--port", "0"])).stderr, /No credentials were found. Run `codex login`/);
    auth.store(sandbox, "chatgpt");
    await using billed = startUpstream();
    const env = { OPENAI_API_KEY: "made-up", OPENAI_BASE_URL: billed.url };
    for (const flags of [[], plan.flags]) {
      const { code, stderr } = await sandbox.cli(["serve", "--port", "0", ...flags], env);
      assertEquals(code, 1);
      assertMatch(stderr, /connected application only[^]*codex login[^]*--route api/);
    }
    await (await sandbox.serve(["--route", "api"], env)).ask(false);
    assertEquals([billed.requests.length, plan.upstream.requests.length], [1, 0]);
  });

  it("logs the reasoning that the upstream dropped, by reason", async () => {
    await using sandbox = createSandbox();
    const input_transformations = ["prefix_mismatch", "model_mismatch", "prefix_mismatch", "a\nprompt"]
      .map((reason) => ({ id: "rs_1", type: "reasoning", action: "removed", reason }));
    await using upstream = startUpstream(() => ({ items: [], end: { input_transformations } }));
    const proxy = await sandbox.serve(["--upstream", upstream.url]);
    await proxy.ask(true);
    await proxy.waitFor(/thinking=163 dropped_reasoning=prefix_mismatch:2,model_mismatch:1,other:1\n/);
  });

  it("goes on serving, and stops when told, while nobody reads its log", { ignore: isWindows }, async () => {
    await using sandbox = createSandbox();
    await using upstream = startUpstream();
    const pidFile = `${sandbox.work}/pid`;
    const unread = [
      "sh",
      "-c",
      `sh -c 'echo $$ >pid; exec "$@"' sh "$@" | { head -n 1; while kill -0 $(cat pid); do sleep 0.1; done; }`,
      "sh",
    ];
    const proxy = await sandbox.serve(["--upstream", upstream.url], {}, [...unread, ...CLI, "serve"]);
    for (let n = 0; n < 600; n++) await proxy.ask(false, { model: "m".repeat(250) });
    Deno.kill(Number(Deno.readTextFileSync(pidFile)), "SIGTERM");
    assertEquals((await proxy.done).code, 0);
  });

  it("outlives a hang-up under nohup", { ignore: isWindows }, async () => {
    await using sandbox = createSandbox();
    await using upstream = startUpstream();
    const proxy = await sandbox.serve(["--upstream", upstream.url], {}, ["nohup", ...CLI, "serve"]);
    proxy.child.kill("SIGHUP");
    await pause(300);
    assertEquals((await proxy.ask(false)).stop_reason, "end_turn");
  });

  it("honours HTTPS_PROXY", async () => {
    await using sandbox = createSandbox();
    let tunnels = 0;
    await using gateway = startRawServer(() => (tunnels++, "HTTP/1.1 403 Forbidden\r\n\r\n"));
    const proxy = await sandbox.serve(["--upstream", sandbox.nowhere.replace("http", "https")], {
      HTTPS_PROXY: gateway.url,
    });
    assertStringIncludes(await (await proxy.post()).text(), "Check HTTPS_PROXY");
    assert(tunnels > 0);
  });

  it(
    "lets streams finish on SIGTERM, and ends the rest with an error after the grace",
    { ignore: isWindows },
    async () => {
      await using sandbox = createSandbox();
      const events = upstreamEvents({ items: [text("Hi")] });
      const replies = [liveReply(), liveReply()];
      await using upstream = startUpstream(inTurn(...replies.map(({ response }) => response)));
      const proxy = await sandbox.serve(["--upstream", upstream.url, "--grace", "1"]);
      const readers = [];
      for (const reply of replies) {
        reply.send(events.slice(0, 5));
        readers.push((await proxy.post({ stream: true })).body!.getReader());
      }
      proxy.child.kill("SIGTERM");
      await until(() => fetch(`${proxy.url}/health`).then((response) => response.body!.cancel(), () => true));
      replies[0].send(events.slice(5));
      await readUntil(readers[0], "message_stop");
      await readUntil(readers[1], "shutting down");
      const { code, stdout } = await proxy.done;
      assertEquals(code, 0);
      assertMatch(stdout, / 200 [^]* 529 shutdown /);
    },
  );
});

describe("doctor", () => {
  it("shows the route, login, models and both usages, and nothing private", async () => {
    await using plan = startPlan("codex", { other: () => Response.json({ models: [{ slug: "gpt-6-sol" }] }) });
    const { tokens } = JSON.parse(Deno.readTextFileSync(plan.auth.store(plan.sandbox, "codex")));
    const { code, stdout } = await plan.sandbox.cli(["doctor", ...plan.flags], plan.auth.env);
    assertEquals([code, plan.upstream.requests.length], [0, 1]);
    assertMatch(
      stdout,
      /chosen by --route[^]*good for \d+ min[^]*gpt-6-sol[^]*tiny real request[^]*"reasoning_tokens":163.*\n.*"thinking_tokens":163/,
    );
    for (const secret of [tokens.access_token, tokens.refresh_token, tokens.account_id, plan.sandbox.home]) {
      assert(!stdout.includes(secret));
    }
  });

  it("fails with the fix when there are no credentials", async () => {
    await using sandbox = createSandbox();
    const { code, stdout } = await sandbox.cli(["doctor"]);
    assertEquals([code, stdout.includes(sandbox.home)], [1, false]);
    assertMatch(stdout, /FAILED .*thinkthrough login/);
  });
});
