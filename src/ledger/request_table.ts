import { wholeInput } from "../server/usage_record.ts";
import { withCommas } from "../util/text.ts";
import { MISS_CAUSES } from "./cache_miss.ts";
import { cacheHitRate } from "./counts.ts";
import { localTime } from "./local_time.ts";
import type { EndedRequest, RunningRequest } from "./requests.ts";
import type { Column } from "./table.ts";
import * as say from "./wording.ts";

export type AnyRequest = RunningRequest | EndedRequest;

export function hasEnded(request: AnyRequest): request is EndedRequest {
  return "outcome" in request;
}

export function describeMiss({ miss_cause, missed_tokens, missed_usd }: EndedRequest): string {
  const added = missed_usd === null ? "" : `, ${say.dollars(missed_usd)}`;
  return miss_cause ? `cache miss: ${MISS_CAUSES[miss_cause]} (${withCommas(missed_tokens!)} tokens${added})` : "";
}

/** All that did not go the usual way. */
function toRemarks(request: EndedRequest): string {
  const { outcome, status, error, passed_over, withheld, service_tier } = request;
  const passed = passed_over.map(({ upstream, error }) => `${upstream} (${error})`).join(", ");
  const dropped = say.describeDropped(request.dropped_reasoning);
  return [
    outcome === "failed" ? `failed: ${status} ${error ?? ""}`.trim() : outcome !== "completed" && outcome,
    passed && `switched from ${passed} to ${request.upstream}`,
    describeMiss(request),
    withheld.length > 0 && `withheld: ${withheld.join(", ")}`,
    dropped && `reasoning dropped: ${dropped}`,
    service_tier === "priority" && "priority tier",
  ].filter(Boolean).join("; ");
}

function ifEnded(heading: string, cell: (request: EndedRequest) => string): Column<AnyRequest> {
  return { heading, cell: (request) => hasEnded(request) ? cell(request) : "" };
}

function took(request: AnyRequest): string {
  if (!hasEnded(request)) return say.duration(Date.now() - request.time);
  return request.outcome === "interrupted" ? say.UNKNOWN : say.duration(request.duration_ms);
}

function words(heading: string, cell: (request: AnyRequest) => string): Column<AnyRequest> {
  return { heading, cell, isWords: true };
}

export const REQUEST_COLUMNS: Column<AnyRequest>[] = [
  words("Time", ({ time }) => localTime(time).replace("T", " ")),
  words("Conversation", ({ conversation_id }) => say.shortId(conversation_id)),
  words("Project", ({ project }) => project?.replace(/^.*[\\/](?=.)/s, "") ?? ""),
  words("Purpose", ({ purpose }) => say.purposeName(purpose)),
  words("Model", (request) => hasEnded(request) ? request.model : request.requested_model),
  ifEnded("Input", (request) => say.countOrUnknown(request.input_tokens === null ? null : wholeInput(request))),
  ifEnded("Cached", (request) => say.percent(cacheHitRate(request))),
  ifEnded("Output", ({ output_tokens }) => say.countOrUnknown(output_tokens)),
  ifEnded("Thinking", ({ thinking_tokens }) => say.countOrUnknown(thinking_tokens)),
  ifEnded("Cost", ({ cost_usd }) => say.dollars(cost_usd)),
  { heading: "Took", cell: took },
  words("Remarks", (request) => hasEnded(request) ? toRemarks(request) : "running"),
];

/** The columns that have these headings. */
export function pick<T>(columns: Column<T>[], ...headings: string[]): Column<T>[] {
  return headings.map((wanted) => columns.find(({ heading }) => heading === wanted)!);
}

export const RUNNING_COLUMNS = pick(REQUEST_COLUMNS, "Conversation", "Project", "Purpose", "Model", "Took")
  .map((column) => column.heading === "Took" ? { ...column, heading: "For" } : column);
