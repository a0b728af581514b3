// A request for Anthropic goes as it came, by Claude Code's gateway protocol: its headers and fields are open lists.

import { objectsIn } from "../../protocol/messages/unchecked.ts";
import { isOurSignature } from "../../translate/signature.ts";
import { isObject, type JsonObject, parseKeepingDigits } from "../../util/json.ts";
import type { Target, Turn } from "../backend.ts";
import { withRule } from "../rules.ts";

/** Headers about one connection or one encoding, and cookies, which belong to the host that set them. */
export const NOT_PASSED_ON =
  /^(host|connection|keep-alive|upgrade|te|trailer|expect|transfer-encoding|content-length|(accept|content)-encoding|(set-)?cookie|proxy-.*|alt-svc)$/;
/** Headers that tell of the way to the proxy. */
const FOR_THE_PROXY = /^(origin|referer|forwarded|x-forwarded-.*|x-real-ip|sec-.*)$/;

const FAST_MODE = "fast-mode-2026-02-01";

/** With a key of the proxy's own, the client's credentials stay behind. */
export function toHeaders(turn: Turn, { fast }: Target, own: Record<string, string>): Record<string, string> {
  const headers: Record<string, string> = { "content-type": "application/json" };
  for (const [name, value] of turn.headersWithoutKey()) {
    if (!NOT_PASSED_ON.test(name) && !FOR_THE_PROXY.test(name)) headers[name] = value;
  }
  if (own["x-api-key"] || own.authorization) {
    delete headers["x-api-key"];
    delete headers.authorization;
  }
  const betas = headers["anthropic-beta"];
  if (fast && !betas?.includes("fast-mode-")) headers["anthropic-beta"] = betas ? `${betas},${FAST_MODE}` : FAST_MODE;
  return Object.assign(headers, own);
}

function isOurThinking(block: unknown): boolean {
  return isObject(block) && block.type === "thinking" && isOurSignature(block.signature);
}

/** Anthropic takes no thinking block that it did not sign, and no message that is empty. */
function withoutOurThinking(message: unknown): unknown[] {
  if (!isObject(message) || !Array.isArray(message.content) || !message.content.some(isOurThinking)) return [message];
  const content = message.content.filter((block) => !isOurThinking(block));
  return content.length > 0 ? [{ ...message, content }] : [];
}

/** How many thinking blocks of ours the request holds. */
export function countOurThinking({ messages }: JsonObject): number {
  return objectsIn(messages).reduce((sum, { content }) => sum + objectsIn(content).filter(isOurThinking).length, 0);
}

/** The very bytes that came, unless they hold thinking of ours or the rule changes something. */
export function toBody(turn: Turn, target: Target, hasOurThinking: boolean): Uint8Array<ArrayBuffer> {
  const isAsItCame = !hasOurThinking && target.model === turn.model && !target.effort && target.fast === undefined;
  if (isAsItCame) return turn.bytes!;
  const body = withRule(parseKeepingDigits(new TextDecoder().decode(turn.bytes)) as JsonObject, target);
  const messages = hasOurThinking ? (body.messages as unknown[]).flatMap(withoutOurThinking) : body.messages;
  return new TextEncoder().encode(JSON.stringify({ ...body, model: target.model, messages }));
}
