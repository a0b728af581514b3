import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { join } from "node:path";
import { parseEvents, pause, until } from "../support/proxy.ts";
import { createSandbox, findProgram, type Sandbox } from "../support/sandbox.ts";
import { type Json, noise, sse } from "../support/script.ts";
import { AGENT, agent, reads } from "../support/socket_proxy.ts";
import { startSocketUpstream } from "../support/socket_upstream.ts";

/** So many deltas are 60 MB. */
const MORE_THAN_SOCKETS_HOLD = 3000;
const OPENSSL = findProgram("openssl");
const flagsFor = (
  { url }: { url: string },
) => ["--upstream", url, "--transport", "websocket", "--model", "gpt-6.2-sol"];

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

describe("WebSocket over TLS", { ignore: !OPENSSL }, () => {
  it("goes through HTTPS_PROXY, and trusts DENO_CERT and no other certificate", async () => {
    await using sandbox = createSandbox();
    const { tls, authority } = await makeCertificate(sandbox);
    await using upstream = await startSocketUpstream(reads, { tls });
    const { host, port } = new URL(upstream.url);
    await using tunnel = await startTunnel(Number(port));
    const flags = flagsFor(upstream);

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

  for (const [deflate, isTunnelled] of [[false, false], [true, false], [false, true]]) {
    const way = deflate ? "in deflate" : isTunnelled ? "in a tunnel" : "in plain frames";
    it(`waits for a client that has stopped reading, and then gives it every delta, ${way}`, async () => {
      await using sandbox = createSandbox();
      const { tls, authority } = await makeCertificate(sandbox);
      const written: string[] = [];
      let isToEnd = false;
      const reply = new ReadableStream({
        pull(controller) {
          const send = (event: Json) => controller.enqueue(new TextEncoder().encode(sse([event])));
          written.push(noise(written.length % 2 ? 30_000 : 3));
          send({ type: "response.output_text.delta", output_index: 0, delta: written.at(-1) });
          if (!isToEnd && written.length < MORE_THAN_SOCKETS_HOLD) return;
          send({ type: "response.completed", response: {} });
          controller.close();
        },
      });
      await using upstream = await startSocketUpstream(() => new Response(reply), { tls, deflate });
      await using tunnel = await startTunnel(Number(new URL(upstream.url).port));
      const env = { DENO_CERT: authority, ...isTunnelled && { HTTPS_PROXY: tunnel.address } };
      const proxy = await sandbox.serve(flagsFor(upstream), env);

      const response = await proxy.post({ ...AGENT, stream: true });
      let before = -1;
      await until(async () => (before = written.length, await pause(300), written.length === before));
      assert(written.length < MORE_THAN_SOCKETS_HOLD, "The upstream was not made to wait.");
      isToEnd = true;
      const events = parseEvents(await response.text());
      assertEquals([events.at(-1)!.type, upstream.counts.posts], ["message_stop", 0]);
      assert(events.map(({ delta }) => delta?.text ?? "").join("") === written.join(""));
    });
  }
});
