// Spans and metrics under OpenTelemetry's GenAI conventions. Without OTEL_DENO=true, the API does nothing.

import { type Attributes, metrics, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import type { UsageRecord } from "./usage_record.ts";
import { NAME, VERSION } from "../util/version.ts";

const tracer = trace.getTracer(NAME, VERSION);
const meter = metrics.getMeter(NAME, VERSION);

const tokenBuckets = { explicitBucketBoundaries: Array.from({ length: 14 }, (_, n) => 4 ** n) };
const secondBuckets = { explicitBucketBoundaries: Array.from({ length: 14 }, (_, n) => 2 ** n / 100) };
const tokens = meter.createHistogram("gen_ai.client.token.usage", { unit: "{token}", advice: tokenBuckets });
const duration = meter.createHistogram("gen_ai.client.operation.duration", { unit: "s", advice: secondBuckets });
// The conventions' token types are `input` and `output`. Parts of those have their own metric, so that sums hold.
const parts = meter.createHistogram("thinkthrough.token.usage", { unit: "{token}", advice: tokenBuckets });

/** Reports a finished request. A count that is unknown is left out. */
export function recordTelemetry(record: UsageRecord): void {
  const span = tracer.startSpan(`chat ${record.requestedModel}`, { kind: SpanKind.CLIENT, startTime: record.time });
  if (!trace.isSpanContextValid(span.spanContext())) return;

  const common: Attributes = {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "openai",
    "gen_ai.request.model": record.requestedModel,
    "gen_ai.response.model": record.model,
  };
  if (record.outcome !== "completed") common["error.type"] = record.error ?? record.outcome;
  span.setAttributes({ ...common, "gen_ai.response.id": record.id, "gen_ai.conversation.id": record.conversationId });
  if (record.outcome === "failed") span.setStatus({ code: SpanStatusCode.ERROR });

  const { input_tokens, cache_read_input_tokens: read, cache_creation_input_tokens: written } = record.usage;
  const counts = [
    [tokens, "input", "input_tokens", input_tokens === null ? null : input_tokens + (read ?? 0) + (written ?? 0)],
    [tokens, "output", "output_tokens", record.usage.output_tokens],
    [parts, "reasoning", "reasoning.output_tokens", record.usage.thinking_tokens],
    [parts, "cache_read", "cache_read.input_tokens", read],
    [parts, "cache_creation", "cache_creation.input_tokens", written],
  ] as const;
  for (const [metric, type, attribute, count] of counts) {
    if (count === null) continue;
    span.setAttribute(`gen_ai.usage.${attribute}`, count);
    metric.record(count, { ...common, "gen_ai.token.type": type });
  }
  duration.record(record.durationMs / 1000, common);
  span.end(record.time + record.durationMs);
}
