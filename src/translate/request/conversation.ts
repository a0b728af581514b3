import { hash } from "node:crypto";
import { toPortable } from "../../protocol/ids.ts";
import { isObject, tryParseJson } from "../../util/json.ts";
import type { MessageParam, MessagesRequest } from "../../protocol/messages/request.ts";
import type { InputPart } from "../../protocol/responses/request.ts";

/** Enough of an image's or a file's end to tell it from another, without hashing megabytes. */
const SAMPLE_LENGTH = 4096;

function sessionInMetadata({ metadata }: MessagesRequest): string | undefined {
  const user = metadata?.user_id?.startsWith("{") ? tryParseJson(metadata.user_id) : undefined;
  return isObject(user) && typeof user.session_id === "string" ? user.session_id : undefined;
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
  const session = sessionId || sessionInMetadata(request);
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
