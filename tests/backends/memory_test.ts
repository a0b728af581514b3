import { assertEquals } from "@std/assert";
import { it } from "@std/testing/bdd";
import { startProxy } from "../support/proxy.ts";
import { tool, translated } from "../support/translate.ts";

it("a tool that is remembered is sent as a fresh translation would send it, however its next form differs", async () => {
  await using proxy = startProxy();
  const withProperties = (properties: object) => ({ input_schema: { type: "object", properties } });
  const forms = [
    {},
    {},
    { description: "New" },
    withProperties({ a: {}, b: {} }),
    withProperties({ b: {}, a: {} }),
    {},
  ];
  for (const form of forms) {
    const fields = { tools: [tool("Read", form)] };
    await proxy.ask(true, fields);
    assertEquals(JSON.stringify(proxy.requests.at(-1)!.body.tools), JSON.stringify(translated(fields).tools));
  }
});
