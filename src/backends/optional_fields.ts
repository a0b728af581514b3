// The parts of a request that the answer's meaning does not depend on. If an upstream refuses one, it does without.

import type { ProxyError } from "../protocol/proxy_error.ts";
import type { InputItem, ResponsesRequest, Tool } from "../protocol/responses/request.ts";
import { withoutPatterns } from "../translate/request/schema.ts";
import { isSame } from "../util/json.ts";

interface OptionalField {
  /** Matches the `param` of its refusal or, failing that, the message. */
  named: RegExp;
  leaveOut(body: ResponsesRequest): ResponsesRequest;
}

function field(
  name: keyof ResponsesRequest,
  isDefault: (body: ResponsesRequest) => boolean = () => true,
): OptionalField {
  return {
    named: new RegExp(`^${name}\\b|['"\`]${name}['"\`]|(parameter|field|argument)s?:? ${name}\\b`, "i"),
    leaveOut: (body) => isDefault(body) ? { ...body, [name]: undefined } : body,
  };
}

function plainTool<T extends Tool>(tool: T): T {
  if (tool.type === "namespace") return { ...tool, tools: tool.tools.map(plainTool) };
  return tool.type === "function" ? { ...tool, parameters: withoutPatterns(tool.parameters) } : tool;
}

function plainText<T extends { format: object } | undefined>(text: T): T {
  if (!text || !("schema" in text.format)) return text;
  return {
    ...text,
    format: { ...text.format, schema: withoutPatterns(text.format.schema as Record<string, unknown>) },
  };
}

function plainItem(item: InputItem): InputItem {
  if (item.type !== "configuration_update") {
    return "tools" in item ? { ...item, tools: item.tools.map(plainTool) } : item;
  }
  const add = item.tools?.add?.map(({ definition }) => ({ definition: plainTool(definition) }));
  return { ...item, text: plainText(item.text), tools: item.tools && { ...item.tools, add } };
}

const OPTIONAL_FIELDS = {
  thinking_summary: {
    named: /reasoning\.summary|reasoning summar/i,
    leaveOut: (body) => ({ ...body, reasoning: body.reasoning && { effort: body.reasoning.effort } }),
  },
  pattern: {
    named: /\bregex|\bpattern\b/i,
    leaveOut: (body) => (
      { ...body, tools: body.tools?.map(plainTool), text: plainText(body.text), input: body.input.map(plainItem) }
    ),
  },
  phase: {
    named: /\.phase$|['"`.]phase['"`]/,
    leaveOut: (body) => ({
      ...body,
      input: body.input.map((item) => "phase" in item ? { ...item, phase: undefined } : item),
    }),
  },
  include: field("include"),
  temperature: field("temperature"),
  top_p: field("top_p"),
  service_tier: field("service_tier"),
  prompt_cache_key: field("prompt_cache_key"),
  parallel_tool_calls: field("parallel_tool_calls", (body) => body.parallel_tool_calls === true),
} satisfies Record<string, OptionalField>;

export type OptionalFieldName = keyof typeof OPTIONAL_FIELDS;

/** The optional field of this body that a refusal names, if it names one. */
export function refusedField(
  { param = "", message }: ProxyError,
  body: ResponsesRequest,
): OptionalFieldName | undefined {
  const names = Object.keys(OPTIONAL_FIELDS) as OptionalFieldName[];
  const namedIn = (text: string): OptionalFieldName | undefined =>
    names.find((name) => OPTIONAL_FIELDS[name].named.test(text) && !isSame(without([name], body), body));
  return namedIn(param) ?? namedIn(message);
}

export function without(names: readonly OptionalFieldName[], body: ResponsesRequest): ResponsesRequest {
  return names.reduce((left, name) => OPTIONAL_FIELDS[name].leaveOut(left), body);
}
