import { hash } from "node:crypto";
import { toPortable } from "../../protocol/ids.ts";
import { isObject, tryParseJson } from "../../util/json.ts";
import type { MessagesRequest } from "../../protocol/messages/request.ts";
import type { InputItem } from "../../protocol/responses/request.ts";

/** Enough of an image's or a file's end to tell it from another, without hashing megabytes. */
const SAMPLE_LENGTH = 4096;

function sessionInMetadata({ metadata }: MessagesRequest): string | undefined {
  const user = metadata?.user_id?.startsWith("{") ? tryParseJson(metadata.user_id) : undefined;
  return isObject(user) && typeof user.session_id === "string" ? user.session_id : undefined;
}

function opening(instructions: string, input: InputItem[]): string {
  const first = input.find((item) => item.type === "message" && item.role === "user");
  const parts = first?.type === "message" && first.role === "user" ? first.content : [];
  const samples = parts.map((part) => {
    if (part.type === "input_text") return part.text;
    return (part.type === "input_image" ? part.image_url : part.file_data ?? part.file_url)?.slice(-SAMPLE_LENGTH);
  });
  return [instructions, ...samples].join("\0");
}

/**
 * The id of the conversation, and the key under which the upstream caches it. Both come from Claude Code's session
 * id, or else from how the conversation opens, so they are the same after a restart and on every replica.
 */
export function identify(
  request: MessagesRequest,
  sessionId: string | undefined,
  { instructions, input }: { instructions: string; input: InputItem[] },
): { conversationId: string; cacheKey: string } {
  const session = sessionId || sessionInMetadata(request);
  const digest = hash("sha256", session || opening(instructions, input));
  // The key is also sent as a session id, and those are UUIDs.
  const cacheKey = digest.match(/(.{8})(.{4})(.{4})(.{4})(.{12})/)!.slice(1).join("-");
  return { conversationId: session ? toPortable(session) : cacheKey, cacheKey };
}
