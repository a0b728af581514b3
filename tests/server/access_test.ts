import { assert, assertEquals, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { createHandler } from "../../mod.ts";
import { CLIENT_KEY, startProxy, UPSTREAM_KEY } from "../support/proxy.ts";
import { hello } from "../support/upstream.ts";

async function status(response: Promise<Response>): Promise<number> {
  await (await response).arrayBuffer();
  return (await response).status;
}

describe("access", () => {
  it("takes the key in either header, and forwards none of the client's headers", async () => {
    await using proxy = startProxy();
    const send = (headers: Record<string, string>) => status(proxy.post({}, { headers }));
    assertEquals(await send({ cookie: CLIENT_KEY }), 200);
    assertEquals(await send({ "x-api-key": "another", authorization: `bearer ${CLIENT_KEY}` }), 200);
    for (const wrong of ["", CLIENT_KEY + "x", CLIENT_KEY.slice(1)]) {
      assertEquals(await send({ "x-api-key": wrong }), 401);
    }
    assertEquals(
      proxy.requests.map(({ headers }) => headers.get("authorization")),
      Array(2).fill(`Bearer ${UPSTREAM_KEY}`),
    );
    assert(!JSON.stringify(proxy.requests.map(({ headers }) => [...headers])).includes(CLIENT_KEY));
  });

  it("needs a key for everything but /health", async () => {
    await using proxy = startProxy();
    const statuses = ["/health", "/v1/models", "/other"].map((path) => status(fetch(proxy.url + path)));
    assertEquals(await Promise.all(statuses), [200, 401, 401]);
    assertEquals(await status(proxy.post({}, {}, "/v1/v1/messages")), 404);
  });

  it("cannot be left open by mistake", () => {
    for (const clientKeys of [undefined, [], [""], [undefined], "secret"]) {
      assertThrows(() => createHandler({ upstream: {}, clientKeys: clientKeys as never }), TypeError, "clientKeys");
    }
  });

  it("is refused to web pages that are not listed, and has CORS for those that are", async () => {
    await using proxy = startProxy(hello, { allowOrigins: ["http://localhost:5173/"] });
    for (const origin of ["https://example.com", "null"]) {
      assertEquals(await status(proxy.post({}, { headers: { origin } })), 403);
    }
    const headers = { origin: "http://localhost:5173", "access-control-request-headers": "x-api-key" };
    const preflight = await fetch(`${proxy.url}/v1/messages`, { method: "OPTIONS", headers });
    assertEquals([preflight.status, preflight.headers.get("access-control-allow-headers")], [204, "x-api-key"]);
    const reply = proxy.post({ stream: true }, { headers });
    assertEquals([await status(reply), (await reply).headers.get("access-control-allow-origin")], [
      200,
      headers.origin,
    ]);
  });

  it("checks Host when it is for loopback only", async () => {
    const handler = createHandler({ upstream: {}, clientKeys: "none", loopbackOnly: true });
    const hosts = ["localhost:8163", "127.0.0.1", "[::1]:1", "example.com", "127.0.0.1.example.com"];
    const statuses = hosts.map((host) => status(handler(new Request(`http://${host}/health`))));
    assertEquals(await Promise.all(statuses), [200, 200, 200, 403, 403]);
  });

  it("keeps a session id with line breaks out of upstream headers", async () => {
    await using proxy = startProxy(hello, { route: "codex" });
    await proxy.ask(false, { metadata: { user_id: JSON.stringify({ session_id: "a\r\nx-extra: 1 語" }) } });
    assert(/^[\da-f-]{36}$/.test(proxy.requests[0].headers.get("session-id")!));
  });
});
