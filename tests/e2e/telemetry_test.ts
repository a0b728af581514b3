import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { until } from "../support/proxy.ts";
import { createSandbox } from "../support/sandbox.ts";
import { type Json, text, USAGE } from "../support/script.ts";
import { serveLocally, startUpstream } from "../support/upstream.ts";

const attributes = (holder: Json) =>
  Object.fromEntries(holder.attributes.map(({ key, value }: Json) => [key, Object.values(value)[0]]));

describe("with Deno's OpenTelemetry on", () => {
  it("a request gives a span and token metrics, reasoning included, and no prompt", async () => {
    const batches: Json[] = [];
    await using receiver = serveLocally(async (request) => (batches.push(await request.json()), Response.json({})));
    await using upstream = startUpstream(() => ({
      items: [text("Hi")],
      usage: { ...USAGE, input_tokens_details: { cache_write_tokens: 100 } },
    }));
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
    await until(() => span() && metric("gen_ai.client.inference.duration"));

    const kinds = ["input_tokens", "output_tokens", "reasoning.output_tokens", "cache_write.input_tokens"];
    const counts = [...kinds, "cache_read.input_tokens"];
    assertEquals(counts.map((name) => Number(attributes(span()!)[`gen_ai.usage.${name}`])), [420, 518, 163, 100, NaN]);
    const totals = counts.map((name) => metric(`gen_ai.client.inference.usage.${name}`)?.sum.dataPoints[0]);
    assertEquals(totals.map((point) => Number(point?.asDouble ?? point?.asInt)), [420, 518, 163, 100, NaN]);
    assertEquals(attributes(totals[0])["gen_ai.token.modality"], "unknown");
    const each = kinds.map((name) => metric(`gen_ai.client.inference.operation.${name}`)?.histogram.dataPoints[0].sum);
    assertEquals(each, [420, 518, undefined, undefined]);
    assert(!JSON.stringify(batches).includes("private prompt"));
  });
});
