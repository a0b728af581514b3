// An image or a PDF that the upstream refuses stays in the client's history, and would fail every later request.
// Claude Code drops the file when it reads the words with which Anthropic refuses one.

import { ProxyError } from "../protocol/proxy_error.ts";
import type { InputItem, InputPart, ResponsesRequest } from "../protocol/responses/request.ts";

const MEDIA = {
  input_image: { named: /image|\bvision|multi-?modal/i, words: "Could not process image", code: "image_refused" },
  input_file: {
    named: /pdf|(\b|_)file(\b|_)|document/i,
    words: "The PDF specified was not valid",
    code: "pdf_refused",
  },
};

/** How a server that takes only text in a tool's output says so. */
const ONLY_TEXT = /output of tool call|\boutput\b.{0,60}\b(string|text)\b|content type/i;
const OTHER_CAUSE = /context_length_exceeded|policy|content_filter|invalid_prompt/;

function mediaIn(item: InputItem | undefined): (keyof typeof MEDIA)[] {
  const parts: string | InputPart[] = item?.type === "message"
    ? item.content
    : item?.type === "function_call_output"
    ? item.output
    : "";
  return typeof parts === "string" ? [] : parts.flatMap(({ type }) => type === "input_text" ? [] : type);
}

/** The error in Anthropic's words if it is a refusal of media in this body, and otherwise as it is. */
export function explainRefusedMedia(error: ProxyError, { input }: ResponsesRequest): ProxyError {
  const { status, code, param = "", message } = error;
  if (![400, 404, 415, 500].includes(status) || OTHER_CAUSE.test(code) || code === "model_not_found") return error;
  const pointedAt = mediaIn(input[Number(param.match(/^input(?:\[|\.)(\d+)/)?.[1])]);
  const sent = pointedAt.length > 0 ? pointedAt : input.flatMap(mediaIn);
  const kind = sent.findLast((each) => MEDIA[each].named.test(`${param} ${message}`)) ??
    (pointedAt.length > 0 || ONLY_TEXT.test(message) ? sent.at(-1) : undefined);
  if (!kind) return error;
  return new ProxyError(400, `${MEDIA[kind].words}. ${message.replace(/ Try again shortly\.$/, "")}`, MEDIA[kind]);
}
