import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { until } from "../support/proxy.ts";
import { createSandbox } from "../support/sandbox.ts";
import type { Json } from "../support/script.ts";
import { serveLocally, startUpstream } from "../support/upstream.ts";

const attributes = (holder: Json) =>
  Object.fromEntries(holder.attributes.map(({ key, value }: Json) => [key, Object.values(value)[0]]));

describe("with Deno's OpenTelemetry on", () => {
  it("a request gives a span and token metrics, reasoning included, and no prompt", async () => {
    const batches: Json[] = [];
    await using receiver = serveLocally(async (request) => (batches.push(await request.json()), Response.json({})));
    await using upstream = startUpstream();
    await using sandbox = createSandbox();
    const proxy = await sandbox.serve(["--upstream", upstream.url], {
      OTEL_DENO: "true",
      OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url,
      OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
      OTEL_BSP_SCHEDULE_DELAY: "50",
      OTEL_METRIC_EXPORT_INTERVAL: "50",
    });
    await proxy.ask(true, { system: "a private prompt" });

    const find = (resource: string, scope: string, items: string, name: string): Json | undefined =>
      batches.flatMap((batch) => batch[resource] ?? []).flatMap((each) => each[scope]).flatMap((each) => each[items])
        .findLast((item) => item.name === name);
    const span = () => find("resourceSpans", "scopeSpans", "spans", "chat gpt-5.5");
    const metric = (name: string) => find("resourceMetrics", "scopeMetrics", "metrics", name);
    await until(() => span() && metric("thinkthrough.token.usage"));

    const counts = ["input_tokens", "output_tokens", "reasoning.output_tokens", "cache_read.input_tokens"];
    assertEquals(counts.map((name) => Number(attributes(span()!)[`gen_ai.usage.${name}`])), [420, 518, 163, NaN]);
    const points = ["gen_ai.client.token.usage", "thinkthrough.token.usage"].flatMap((name) =>
      metric(name)!.histogram.dataPoints
    );
    const sums = Object.fromEntries(points.map((point) => [attributes(point)["gen_ai.token.type"], point.sum]));
    assertEquals(sums, { input: 420, output: 518, reasoning: 163 });
    assert(!JSON.stringify(batches).includes("private prompt"));
  });
});
