import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { clientOf, pause, until, UPSTREAM_KEY } from "../support/proxy.ts";
import { createSandbox, exists, findProgram, ROOT, type Sandbox, STD_FLAGS } from "../support/sandbox.ts";
import { call, type Json, reasoning, sse, text, upstreamEvents } from "../support/script.ts";
import { agent, reads, startSocketProxy } from "../support/socket_proxy.ts";
import { startSocketUpstream } from "../support/socket_upstream.ts";
import { inTurn } from "../support/upstream.ts";

const CODEX_VERSION = "0.177.4";
const hasCodexBuild = Deno.build.os === "linux" && Deno.build.arch === "x86_64";
const OPENSSL = findProgram("openssl");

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

/** A certificate for 127.0.0.1, and the file of the authority that signed it. */
async function makeCertificate(sandbox: Sandbox) {
  const run = async (line: string) => assertEquals((await sandbox.spawn([OPENSSL!, ...line.split(" ")]).done).code, 0);
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
  await run(`${request} -subj /CN=authority -keyout ca.key -out ca.pem`);
  await run(
    `${request} -subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key ` +
      "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
  );
  const tls = { key: sandbox.read("work/server.key"), cert: sandbox.read("work/server.pem") };
  return { tls, authority: join(sandbox.work, "ca.pem") };
}

/** An HTTP proxy that tunnels to one port, and to no other. */
async function startTunnel(port: number) {
  const asked: string[] = [];
  /** The ports from which it has connected. */
  const ports: number[] = [];
  const open = new Set<{ destroy(): unknown }>();
  const server = createServer().on("connect", (request, client) => {
    asked.push(request.url!);
    const far = connect(port, "127.0.0.1", () => {
      ports.push(far.localPort!);
      client.write("HTTP/1.1 200 OK\r\n\r\n");
    });
    for (const side of [client, far]) open.add(side.on("error", () => {}));
    client.pipe(far).pipe(client);
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  return {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    asked,
    ports,
    async [Symbol.asyncDispose]() {
      for (const side of open) side.destroy();
      await new Promise((resolve) => server.close(resolve));
    },
  };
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

  it("goes through HTTPS_PROXY, and trusts DENO_CERT and no other certificate", { ignore: !OPENSSL }, async () => {
    await using sandbox = createSandbox();
    const { tls, authority } = await makeCertificate(sandbox);
    await using upstream = await startSocketUpstream(reads, { tls });
    const { host, port } = new URL(upstream.url);
    await using tunnel = await startTunnel(Number(port));
    const flags = ["--upstream", upstream.url, "--transport", "websocket", "--model", "gpt-6.2-sol"];

    for (const [n, HTTPS_PROXY] of ["", `http://${tunnel.address}`, tunnel.address].entries()) {
      const proxy = await sandbox.serve(flags, { DENO_CERT: authority, ...HTTPS_PROXY && { HTTPS_PROXY } });
      await agent().step(proxy);
      assertEquals(upstream.frames.length, n + 1);
      const isTunnelled = tunnel.ports.includes(upstream.connections.at(-1)!.tcp.remotePort!);
      assertEquals([isTunnelled, [...new Set(tunnel.asked)]], HTTPS_PROXY ? [true, [host]] : [false, []]);
    }
    const counts = { ...upstream.counts };

    const distrusting = await (await sandbox.serve(flags)).post();
    assert((await distrusting.text()).includes("DENO_CERT"));
    assertEquals(upstream.counts, counts);
  });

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
