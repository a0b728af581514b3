// Refusals that a change on our side can mend. Each is of something that the proxy chose, and not the client.

import type { Feature } from "../models/families.ts";
import type { ProxyError } from "../protocol/proxy_error.ts";
import { BAD_REASONING } from "../protocol/responses/upstream_error.ts";
import { type Effort, EFFORTS, type InputItem, type ResponsesRequest } from "../protocol/responses/request.ts";
import { type OptionalFieldName, refusedField } from "./optional_fields.ts";

/** What to do differently in the next attempt. */
export interface Mend {
  skipsReasoning?: true;
  /** Features that the model turns out not to have. */
  lacks?: Feature[];
  /** The optional fields that it refuses. */
  without?: OptionalFieldName[];
  /** The efforts that it turns out to take. */
  efforts?: readonly Effort[];
}

const FEATURE_OF_ITEM: Partial<Record<InputItem["type"], Feature>> = {
  additional_tools: "additional_tools",
  configuration_update: "configuration_update",
  tool_search_call: "tool_search",
  tool_search_output: "tool_search",
};

/** The codes with which servers refuse a request's form. Those of policies and limits are not among them. */
const BAD_FORM = /^(invalid_(request|value|type)|unsupported|unknown|missing)/;

function featuresUsedIn({ input, tool_choice }: ResponsesRequest): Feature[] {
  const used = new Set(input.flatMap(({ type }) => FEATURE_OF_ITEM[type] ?? []));
  if (typeof tool_choice === "object" && tool_choice.type === "allowed_tools") used.add("allowed_tools");
  return [...used];
}

function withoutUnreadableReasoning({ code }: ProxyError, { input }: ResponsesRequest): Mend | undefined {
  // The upstream names only the first item that it cannot read. After a change of account, that is true of them all.
  return code === BAD_REASONING && input.some(({ type }) => type === "reasoning")
    ? { skipsReasoning: true }
    : undefined;
}

function withListedEfforts({ param, message }: ProxyError, { reasoning, input }: ResponsesRequest): Mend | undefined {
  if (!/^reasoning$|reasoning\.effort$/.test(param ?? "") && !/['"`]reasoning(\.effort)?['"`]/.test(message)) {
    return undefined;
  }
  // A model that takes no effort at all is refused the parameter, and not its value.
  if (reasoning && /(unsupported|unknown) parameter|not support\w* (reasoning|thinking)/i.test(message)) {
    return { efforts: [] };
  }
  const listed = message.match(/supported values(.*)/is)?.[1].match(/\w+/g) ?? [] as string[];
  const efforts = EFFORTS.filter((effort) => listed.includes(effort));
  const sent = [reasoning, ...input.map((item) => item.type === "configuration_update" ? item.reasoning : undefined)];
  const wasWrong = sent.some((each) => each?.effort && !efforts.includes(each.effort));
  return efforts.length > 0 && wasWrong ? { efforts } : undefined;
}

/** A gateway may not know a feature that the model has. If it does not say which, all that were used are suspect. */
function withoutRefusedFeature({ code, param = "", message }: ProxyError, body: ResponsesRequest): Mend | undefined {
  if (code === BAD_REASONING || !BAD_FORM.test(code)) return undefined;
  const used = featuresUsedIn(body);
  const item: InputItem | undefined = body.input[Number(param.match(/^input\[(\d+)\]/)?.[1])];
  const pointedAt = param.startsWith("tool_choice") ? "allowed_tools" : item && FEATURE_OF_ITEM[item.type];
  const named = used.filter((feature) => pointedAt ? feature === pointedAt : message.includes(feature));
  const lacks = named.length > 0 || !/^(input)?$/.test(param) ? named : used;
  return lacks.length > 0 ? { lacks } : undefined;
}

function withoutOptionalField(refusal: ProxyError, body: ResponsesRequest): Mend | undefined {
  const name = refusedField(refusal, body);
  return name && { without: [name] };
}

const MENDS = [withoutUnreadableReasoning, withoutOptionalField, withListedEfforts, withoutRefusedFeature];

/** The mend for a refusal of this body, if there is one. */
export function findMend(refusal: ProxyError, body: ResponsesRequest): Mend | undefined {
  // Some servers answer a field that they cannot use with a 403 or a 500, but they still name it.
  if ([403, 500].includes(refusal.status)) return withoutOptionalField(refusal, body);
  if (refusal.status !== 400 || refusal.code === "context_length_exceeded") return undefined;
  return MENDS.values().map((mend) => mend(refusal, body)).find(Boolean);
}

/** Both mends at once. */
export function combineMends(earlier: Mend, later: Mend): Mend {
  const lacks = [...earlier.lacks ?? [], ...later.lacks ?? []];
  return { ...earlier, ...later, lacks, without: [...earlier.without ?? [], ...later.without ?? []] };
}
