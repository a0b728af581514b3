// Spans and metrics under OpenTelemetry's GenAI conventions, as open-telemetry/semantic-conventions-genai has them.
// Without OTEL_DENO=true, the API does nothing.

import {
  type Attributes,
  type Counter,
  type Histogram,
  metrics,
  SpanKind,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import { type UsageRecord, wholeInput } from "./usage_record.ts";
import type { TokenCounts } from "../translate/usage.ts";
import { NAME, VERSION } from "../util/version.ts";

const tracer = trace.getTracer(NAME, VERSION);
const meter = metrics.getMeter(NAME, VERSION);

const PREFIX = "gen_ai.client.inference";

function histogram(name: string, unit: string, boundary: (n: number) => number): Histogram {
  const explicitBucketBoundaries = Array.from({ length: 14 }, (_, n) => boundary(n));
  return meter.createHistogram(`${PREFIX}.${name}`, { unit, advice: { explicitBucketBoundaries } });
}

const duration = histogram("duration", "s", (n) => 2 ** n / 100);

/** A kind of token: its name in the conventions, and its count. Only input and output have a histogram. */
interface Kind {
  name: string;
  count(usage: TokenCounts): number | null;
  total: Counter;
  perRequest?: Histogram;
}

function kind(name: string, count: Kind["count"]): Kind {
  const total = meter.createCounter(`${PREFIX}.usage.${name}`, { unit: "{token}" });
  const perRequest = name.includes(".") ? undefined : histogram(`operation.${name}`, "{token}", (n) => 4 ** n);
  return { name, count, total, perRequest };
}

const KINDS = [
  kind("input_tokens", (usage) => usage.input_tokens === null ? null : wholeInput(usage)),
  kind("output_tokens", (usage) => usage.output_tokens),
  kind("cache_read.input_tokens", (usage) => usage.cache_read_input_tokens),
  kind("cache_write.input_tokens", (usage) => usage.cache_creation_input_tokens),
  kind("reasoning.output_tokens", (usage) => usage.thinking_tokens),
];

/** Reports a finished request. A count that is unknown is left out. */
export function recordTelemetry(record: UsageRecord): void {
  const span = tracer.startSpan(`chat ${record.requestedModel}`, { kind: SpanKind.CLIENT, startTime: record.time });
  if (!trace.isSpanContextValid(span.spanContext())) return;

  const provider = record.route === "anthropic" ? "anthropic" : "openai";
  const common: Attributes = {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": provider,
    "gen_ai.request.model": record.requestedModel,
    "gen_ai.response.model": record.model,
  };
  if (record.serviceTier && provider === "openai") common["openai.response.service_tier"] = record.serviceTier;
  const withError = record.outcome === "completed"
    ? common
    : { ...common, "error.type": record.error ?? record.outcome };
  span.setAttributes({
    ...withError,
    "gen_ai.response.id": record.id,
    "gen_ai.conversation.id": record.conversationId,
  });
  if (record.effort) span.setAttribute("gen_ai.request.reasoning.level", record.effort);
  if (record.outcome === "failed") span.setStatus({ code: SpanStatusCode.ERROR });

  for (const { name, count, total, perRequest } of KINDS) {
    const tokens = count(record.usage);
    if (tokens === null) continue;
    span.setAttribute(`gen_ai.usage.${name}`, tokens);
    // The upstream does not say how much of a count was text, and how much images.
    if (tokens > 0) total.add(tokens, { ...common, "gen_ai.token.modality": "unknown" });
    perRequest?.record(tokens, withError);
  }
  duration.record(record.durationMs / 1000, withError);
  span.end(record.time + record.durationMs);
}
