import { assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { clientOf, pause, until, UPSTREAM_KEY } from "../support/proxy.ts";
import { createSandbox, exists, ROOT, STD_FLAGS } from "../support/sandbox.ts";
import { call, type Json, reasoning, sse, text, upstreamEvents } from "../support/script.ts";
import { agent, reads, startSocketProxy } from "../support/socket_proxy.ts";
import { startSocketUpstream } from "../support/socket_upstream.ts";
import { inTurn } from "../support/upstream.ts";

const CODEX_VERSION = "0.177.4";
const hasCodexBuild = Deno.build.os === "linux" && Deno.build.arch === "x86_64";

async function codexProgram(): Promise<string> {
  const manifest = `npm:@openai/codex@${CODEX_VERSION}-linux-x64/package.json`;
  await import(manifest, { with: { type: "json" } });
  const info = new Deno.Command(Deno.execPath(), { args: ["info", "--json", "--no-config"] }).outputSync();
  const { npmCache } = JSON.parse(new TextDecoder().decode(info.stdout));
  const inRegistry = (name: string) => join(npmCache, name, `@openai/codex/${CODEX_VERSION}-linux-x64`);
  const programs = [...Deno.readDirSync(npmCache)].map(({ name }) =>
    join(inRegistry(name), "vendor/x86_64-unknown-linux-musl/bin/codex")
  );
  return programs.find(exists)!;
}

/** A call and then an answer. The first reply has a turn state. */
function twoReplies(first: ReturnType<typeof call>) {
  const usage = { input_tokens: 1, output_tokens: 1, total_tokens: 2 };
  const events = upstreamEvents({ usage, items: [reasoning("Hm", "sealed"), first] });
  return inTurn(() => new Response(sse(events), { headers: { "x-codex-turn-state": "sticky" } }), {
    usage,
    items: [text("Done")],
  });
}

describe("WebSocket from end to end", () => {
  it(
    "the real Codex CLI continues a session on the test server, with frames like ours",
    { ignore: !hasCodexBuild },
    async () => {
      await using sandbox = createSandbox();
      await using upstream = await startSocketUpstream(twoReplies(call("exec_command", { cmd: "echo seen" })));
      sandbox.write(
        ".codex/config.toml",
        `model = "gpt-5.5"
      model_provider = "scripted"
      chatgpt_base_url = "${sandbox.nowhere}"
      check_for_update_on_startup = false
      analytics.enabled = false
      features = { plugins = false, apps = false }
      [model_providers.scripted]
      name = "scripted"
      base_url = "${upstream.url}"
      env_key = "MADE_UP_KEY"
      supports_websockets = true`,
      );
      const command = [await codexProgram(), "exec", "--skip-git-repo-check", "--sandbox", "danger-full-access", "Go"];
      const env = { MADE_UP_KEY: UPSTREAM_KEY, HTTPS_PROXY: sandbox.nowhere, NO_PROXY: "127.0.0.1" };
      assertEquals((await sandbox.spawn(command, env).done).stdout, "Done\n");
      assertEquals(upstream.counts, { handshakes: 1, posts: 0 });

      await using proxy = await startSocketProxy(twoReplies(call("Read", {})));
      const main = agent();
      for (let turn = 0; turn < 2; turn++) await main.step(proxy);

      const [theirs, ours] = [upstream, proxy.upstream].map(({ frames, connections: [{ headers, socket }] }) => {
        const { type, stream, store, include, input, client_metadata, previous_response_id, tools } = frames.at(-1)!;
        return {
          fields: Object.keys(frames.at(-1)!),
          agreed: {
            handshake: [headers.get("openai-beta"), headers.get("authorization"), socket.extensions],
            isCachedBySession: headers.get("session-id") === frames.at(-1)!.prompt_cache_key,
            settings: [type, stream, store, include, tools.length > 0],
            continuation: [typeof previous_response_id, input.map((item: Json) => item.type)],
            turnState: client_metadata["x-codex-turn-state"],
          },
        };
      });
      assertEquals(ours.agreed, theirs.agreed);
      assertEquals(ours.fields.filter((field) => !theirs.fields.includes(field)), []);
    },
  );

  it("is opened when serve starts, and the first request takes it", async () => {
    await using sandbox = createSandbox();
    await using upstream = await startSocketUpstream(reads);
    const proxy = await sandbox.serve(["--upstream", upstream.url, "--transport", "websocket"]);
    await until(() => upstream.openSockets() === 1);
    await pause(100);
    await agent().step(proxy);
    assertEquals(upstream.counts, { handshakes: 1, posts: 0 });
  });

  it("is used by the library with --allow-env, and without it HTTP is", async () => {
    await using sandbox = createSandbox();
    await using upstream = await startSocketUpstream(reads);
    const program = sandbox.write(
      "program.ts",
      `import { createHandler } from "${pathToFileURL(join(ROOT, "mod.ts"))}";
      const upstream = { baseUrl: "${upstream.url}", transport: "websocket" };
      const handler = createHandler({ upstream, clientKeys: "none" });
      const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen: ({ port }) => console.log(port) }, handler);
      Deno.stdin.read(new Uint8Array(1)).then(() => server.shutdown());`,
    );
    const run = [Deno.execPath(), "run", "-q", `--config=${join(ROOT, "deno.json")}`, ...STD_FLAGS, "--no-prompt"];
    for (const [flags, handshakes] of [[["--allow-net"], 0], [["--allow-net", "--allow-env"], 1]] as const) {
      const process = sandbox.spawn([...run, ...flags, program], {}, "piped");
      await agent().step(clientOf(`http://127.0.0.1:${(await process.waitFor(/(\d+)\n/))[1]}`));
      assertEquals(upstream.counts, { handshakes, posts: 1 });
      // An idle socket does not keep the program from ending.
      await process.child.stdin.close();
      assertEquals((await process.done).code, 0);
    }
  });
});
