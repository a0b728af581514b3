import { assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { MODES, startProxy } from "../support/proxy.ts";
import { sse, text, upstreamEvents } from "../support/script.ts";
import { failure } from "../support/upstream.ts";

const events = upstreamEvents({ items: [text("Hi")] });

async function limits(reply: Promise<Response>): Promise<Record<string, string>> {
  await (await reply).arrayBuffer();
  const found = [...(await reply).headers].map(([name, value]) => [name.split("ratelimit-unified-")[1], value]);
  return Object.fromEntries(found.filter(([name]) => name));
}

describe("a plan's quota", () => {
  const weekly = (percent: string) => ({
    "x-codex-primary-used-percent": percent,
    "x-codex-primary-window-minutes": "10080",
    "x-codex-primary-reset-at": "1800000000",
    "x-codex-secondary-used-percent": "",
  });

  it("goes from the upstream's headers to Anthropic's, even if the primary window is the weekly one", async () => {
    await using proxy = startProxy(() => new Response(sse(events), { headers: weekly("42") }));
    for (const stream of MODES) {
      assertEquals(await limits(proxy.post({ stream })), {
        status: "allowed",
        "representative-claim": "seven_day",
        reset: "1800000000",
        "7d-utilization": "0.42",
        "7d-reset": "1800000000",
      });
    }
  });

  it("is read from an event too", async () => {
    const rate_limits = { primary: { used_percent: 7, window_minutes: 300, reset_at: 5 }, secondary: null };
    await using proxy = startProxy(() => [{ type: "codex.rate_limits", rate_limits }, ...events]);
    assertEquals((await limits(proxy.post({ stream: true })))["5h-utilization"], "0.07");
    assertEquals(proxy.records[0].quota, { "5h": { usedPercent: 7, resetsAt: 5 } });
  });

  it("shows as rejected when it is spent, and not at all when it is unknown", async () => {
    await using spent = startProxy(failure(429, { type: "usage_limit_reached" }, weekly("100")));
    assertEquals((await limits(spent.post())).status, "rejected");
    await using unknown = startProxy();
    assertEquals(await limits(unknown.post()), {});
  });
});
