import type { MessagesRequest } from "../../protocol/messages/request.ts";
import type { Effort, ResponsesRequest } from "../../protocol/responses/request.ts";
import { isSame, type JsonObject } from "../../util/json.ts";
import { toDisplay } from "./reasoning.ts";
import { qualifiesAsStrict, repairSchema, withoutPatterns } from "./schema.ts";

function statedEffort({ messages, output_config }: MessagesRequest): Effort | null | undefined {
  const latest = messages.findLast((message) => message.role === "system" && message.output_config?.effort);
  return (latest?.role === "system" ? latest : { output_config }).output_config?.effort;
}

/** The schemas that the output must follow, where others only guide the model. */
function bindingSchemas({ tools, output_config, output_format }: MessagesRequest): JsonObject[] {
  const format = output_config?.format ?? output_format;
  const strict = tools.flatMap((tool) =>
    "strict" in tool && "input_schema" in tool && tool.strict ? [tool.input_schema] : []
  );
  return format ? [...strict, format.schema] : strict;
}

/** What a request asks for that the upstream's body does not. docs/compatibility.md explains the names. */
export function findWithheld(
  request: MessagesRequest,
  body: ResponsesRequest,
  given: { effort: Effort | undefined; hasPatterns: boolean },
): string[] {
  const schemas = bindingSchemas(request);
  const withheld: string[] = [];
  if ((statedEffort(request) ?? given.effort) !== given.effort) withheld.push("effort");
  if (toDisplay(request) === "text" && !body.reasoning?.summary) withheld.push("thinking_summary");
  if (body.reasoning && !body.include) withheld.push("reasoning_replay");
  if ((request.temperature ?? 1) !== (body.temperature ?? 1)) withheld.push("temperature");
  if ((request.top_p ?? 1) !== (body.top_p ?? 1)) withheld.push("top_p");
  if (request.speed === "fast" && !body.service_tier) withheld.push("fast");
  if (schemas.some((schema) => !qualifiesAsStrict(repairSchema({ type: "object", ...schema })))) {
    withheld.push("strict");
  }
  if (schemas.some((schema) => !isSame(withoutPatterns(schema, given.hasPatterns), schema))) withheld.push("pattern");
  return withheld;
}
