// A scripted Messages server, by Anthropic's reference: it wants credentials and a version, and takes no thinking
// block that it did not sign and no empty message.

import { type Json, sse } from "./script.ts";
import { serveLocally } from "./upstream.ts";

export const CLAUDE_USAGE = {
  input_tokens: 12,
  cache_creation_input_tokens: 300,
  cache_creation: { ephemeral_5m_input_tokens: 100, ephemeral_1h_input_tokens: 200 },
  cache_read_input_tokens: 4000,
  output_tokens: 77,
  output_tokens_details: { thinking_tokens: 31 },
  service_tier: "standard",
};

export const signed = (thinking: string) => ({ type: "thinking", thinking, signature: "EsignedByAnthropic" });

export function claudeError(status: number, type: string, message: string, headers: HeadersInit = {}): Response {
  return Response.json({ type: "error", error: { type, message }, request_id: "req_theirs" }, { status, headers });
}

function toMessage(model: string, content: Json[]): Json {
  const stop_reason = content.at(-1)?.type === "tool_use" ? "tool_use" : "end_turn";
  const id = `msg_${crypto.randomUUID()}`;
  return {
    id,
    type: "message",
    role: "assistant",
    model,
    content,
    stop_reason,
    stop_sequence: null,
    usage: CLAUDE_USAGE,
  };
}

function blockEvents(block: Json, index: number): Json[] {
  const pieces = (text: string, type: string, field: string) =>
    (text.match(/.{1,4}/gsu) ?? []).map((piece) => ({ type, [field]: piece }));
  const [empty, deltas] = block.type === "text"
    ? [{ text: "" }, pieces(block.text, "text_delta", "text")]
    : block.type === "tool_use"
    ? [{ input: {} }, pieces(JSON.stringify(block.input), "input_json_delta", "partial_json")]
    : [{ thinking: "", signature: "" }, [...pieces(block.thinking, "thinking_delta", "thinking"), {
      type: "signature_delta",
      signature: block.signature,
    }]];
  return [
    { type: "content_block_start", index, content_block: { ...block, ...empty } },
    ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
    { type: "content_block_stop", index },
  ];
}

export function claudeEvents(model: string, content: Json[]): Json[] {
  const { stop_reason, ...message } = toMessage(model, content);
  const { output_tokens, output_tokens_details, ...input } = CLAUDE_USAGE;
  return [
    {
      type: "message_start",
      message: { ...message, content: [], stop_reason: null, usage: { ...input, output_tokens: 1 } },
    },
    { type: "ping" },
    ...content.flatMap(blockEvents),
    {
      type: "message_delta",
      delta: { stop_reason, stop_sequence: null },
      usage: { input_tokens: null, output_tokens, output_tokens_details },
    },
    { type: "message_stop" },
  ];
}

export const eventStream = (body: BodyInit, headers = {}) =>
  new Response(body, { headers: { "content-type": "text/event-stream; charset=utf-8", ...headers } });

function violation(headers: Headers, { messages }: Json): Response | undefined {
  if (!headers.has("x-api-key") && !headers.has("authorization")) {
    return claudeError(401, "authentication_error", "x-api-key header is required");
  }
  const blocks = messages.flatMap(({ content }: Json) => content);
  const problem = !headers.has("anthropic-version")
    ? "anthropic-version: header is required"
    : blocks.some(({ signature }: Json) => signature !== undefined && signature !== signed("").signature)
    ? "Invalid `signature` in `thinking` block"
    : messages.some(({ role, content }: Json) => role !== "system" && content.length === 0) &&
      "all messages must have non-empty content";
  return problem ? claudeError(400, "invalid_request_error", problem) : undefined;
}

export function startAnthropic(
  respond: (body: Json) => Json[] | Response = () => [{ type: "text", text: "From Claude" }],
) {
  const requests: { path: string; headers: Headers; text: string; body: Json }[] = [];
  const server = serveLocally(async (request) => {
    const { pathname, search } = new URL(request.url);
    if (pathname === "/v1/models") return Response.json({ data: [{ id: "claude-opus-5" }, { id: "claude-haiku-5" }] });
    if (request.method !== "POST") return new Response(null, { status: 404 });
    const [headers, text] = [new Headers(request.headers), await request.text()];
    const body = JSON.parse(text);
    requests.push({ path: pathname + search, headers, text, body });
    const answer = violation(headers, body) ??
      (pathname.endsWith("count_tokens") ? Response.json({ input_tokens: 4321 }) : respond(body));
    if (answer instanceof Response) return answer;
    return body.stream
      ? eventStream(sse(claudeEvents(body.model, answer)))
      : Response.json(toMessage(body.model, answer));
  });
  return { ...server, requests };
}
