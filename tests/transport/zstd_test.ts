import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { startProxy } from "../support/proxy.ts";
import { failure, hello } from "../support/upstream.ts";

const LONG = { system: "A line of a long prompt, 語.\n".repeat(20_000) };
const encodings = ({ requests }: { requests: { headers: Headers }[] }) =>
  requests.map(({ headers }) => headers.get("content-encoding"));

describe("a long body over HTTP", () => {
  for (const route of ["chatgpt", "codex", "api"] as const) {
    it(`goes ${route === "api" ? "plain" : "in zstd"} on ${route}`, async () => {
      await using proxy = startProxy(hello, { route });
      await proxy.ask(true, LONG);
      const [{ body, headers }] = proxy.requests;
      assertEquals(body.input[0].content[0].text, LONG.system);
      assertEquals(proxy.records[0].bytesSent, Number(headers.get("content-length")));
      assert(proxy.records[0].bytesSent < 2000 === (route !== "api"));
    });
  }

  it("goes plain, from then on, to a gateway that cannot read zstd", async () => {
    const refusal = failure(415, { message: "Unsupported encoding" });
    await using proxy = startProxy(
      (body, request) => (request.headers.has("content-encoding") ? refusal : hello)(body, request),
      { route: "codex" },
    );
    for (let turn = 0; turn < 2; turn++) await proxy.ask(true, LONG);
    assertEquals(encodings(proxy), ["zstd", null, null]);
  });
});
