import { hash } from "node:crypto";
import { toPortable } from "../../protocol/ids.ts";
import { type JsonObject, tryParseJson } from "../../util/json.ts";
import type { MessageParam, MessagesRequest } from "../../protocol/messages/request.ts";
import { textsIn, valueAt } from "../../protocol/messages/unchecked.ts";
import type { InputPart } from "../../protocol/responses/request.ts";

/** Enough of an image's or a file's end to tell it from another, without hashing megabytes. */
const SAMPLE_LENGTH = 4096;

/** A request that may not have been checked, and the session id of its header. */
interface Unchecked {
  json: JsonObject;
  sessionId?: string;
}

function sessionOf({ json, sessionId }: Unchecked): string | undefined {
  if (sessionId) return sessionId;
  const userId = valueAt(json, "metadata", "user_id");
  const session = typeof userId === "string" && userId.startsWith("{") && valueAt(tryParseJson(userId), "session_id");
  return typeof session === "string" ? session : undefined;
}

function openingOf({ messages }: JsonObject): string {
  return textsIn(valueAt(Array.isArray(messages) && messages[0], "content")).join("\0");
}

/** The conversation's id for a request that is not translated. */
export function conversationOf(request: Unchecked): string {
  const session = sessionOf(request);
  return session ? toPortable(session) : toCacheKey(openingOf(request.json));
}

/** Tells one growing history from all others: from those of subagents and side requests, and from its compaction. */
export function threadKey(request: Unchecked & { model: string }): string {
  return hash("sha256", `${request.model} ${sessionOf(request)} ${openingOf(request.json)}`);
}

function toSample(part: InputPart): string | undefined {
  if (part.type === "input_text") return part.text;
  return (part.type === "input_image" ? part.image_url : part.file_data ?? part.file_url)?.slice(-SAMPLE_LENGTH);
}

/** The key is also sent as a session id, and those are UUIDs. */
export function toCacheKey(sessionOrOpening: string): string {
  return hash("sha256", sessionOrOpening).match(/(.{8})(.{4})(.{4})(.{4})(.{12})/)!.slice(1).join("-");
}

/**
 * The id of the conversation, and the key under which the upstream caches it. Both come from Claude Code's session
 * id, or else from how the conversation opens, so they are the same after a restart and on every replica.
 */
export function identify(
  request: MessagesRequest,
  sessionId: string | undefined,
  systemPrompt: string,
  opening: InputPart[] = [],
): { conversationId: string; cacheKey: string } {
  const session = sessionOf({ json: request, sessionId });
  const cacheKey = toCacheKey(session || [systemPrompt, ...opening.map(toSample)].join("\0"));
  return { conversationId: session ? toPortable(session) : cacheKey, cacheKey };
}

/** The index of the message with which the user began this turn. One with a tool's result only goes on with a turn. */
export function startOfUserTurn(messages: MessageParam[]): number {
  return messages.findLastIndex(({ role, content }) =>
    role === "user" && !content.some(({ type }) => type === "tool_result")
  );
}

/** Tells this user turn from all others, those of subagents and side requests in the same session included. */
export function userTurnKey(cacheKey: string, messages: MessageParam[], start: number): string {
  const texts = messages[start]?.content.map((block) => block.type === "text" ? block.text.slice(-SAMPLE_LENGTH) : "");
  return hash("sha256", `${cacheKey} ${start} ${texts}`);
}
