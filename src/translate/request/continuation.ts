// An upstream that still holds a response needs only what is new. A request may continue from it only if the whole
// request would have given the model the very same context, as that is what is sent once the socket is gone.

import type { InputItem, ResponsesRequest } from "../../protocol/responses/request.ts";
import { isIdentical, isObject, type JsonObject, roughLength } from "../../util/json.ts";
import { knownPhase, type Original } from "../signature_notes.ts";
import { restoreOriginals } from "./originals.ts";

/** A difference that is longer than this is not worth carrying in every later request. */
const MOST_NOTED_LENGTH = 256 * 1024;

/** A response that the upstream holds: the whole request for it, and its output items as the model wrote them. */
export interface HeldResponse {
  request: ResponsesRequest;
  output: JsonObject[];
}

export interface Continuation {
  /** The held response's output, as input items. */
  reply: InputItem[];
  /** What follows it. */
  news: InputItem[];
  /** The end of that output, if the client has rewritten it. Later requests must have it in the client's place. */
  previousEnd?: Original[];
}

/** Whether a request is likely to have a successor. A title or a check is one question, with no tools. */
export function isDialogue({ tools, input }: ResponsesRequest): boolean {
  return tools !== undefined || input.some((item) => item.type === "message" && item.role === "assistant");
}

/** Whether a request has the very settings of an earlier one, and all of its input at the start of its own. */
export function beginsWith(request: ResponsesRequest, earlier: ResponsesRequest): boolean {
  return earlier.input.every((item, n) => isIdentical(item, request.input[n])) &&
    isIdentical({ ...earlier, input: undefined }, { ...request, input: undefined });
}

function textOf({ content }: JsonObject): string {
  return [content].flat().map((part) => isObject(part) ? part.text : "").join("");
}

function isAsWritten(item: InputItem | undefined, written: JsonObject): boolean {
  if (item === undefined || item.type !== written.type) return false;
  switch (item.type) {
    case "reasoning":
      return item.encrypted_content === written.encrypted_content;
    case "message":
      return item.role === "assistant" && item.content === textOf(written) && item.phase === knownPhase(written.phase);
    case "function_call":
      return item.call_id === written.call_id && item.name === written.name && item.arguments === written.arguments &&
        item.namespace === (written.namespace ?? undefined);
    default:
      return item.type === "web_search_call" && item.id === written.id;
  }
}

function areAsWritten(items: InputItem[], output: JsonObject[]): boolean {
  return items.length === output.length && output.every((written, n) => isAsWritten(items[n], written));
}

function isModels(item: InputItem): boolean {
  return item.type === "message"
    ? item.role === "assistant"
    : /^(reasoning|function_call|web_search_call)$/.test(item.type);
}

/** A conversation's first request has nothing to continue from. */
export function holdsReply({ input }: ResponsesRequest): boolean {
  return input.some(isModels);
}

function toOriginal(written: JsonObject, kept: InputItem | undefined): Original {
  if (isAsWritten(kept, written)) return { isKept: true };
  if (written.type === "function_call") return { arguments: String(written.arguments) };
  return { text: textOf(written), phase: knownPhase(written.phase) };
}

/** `takesNotes` says whether the next signature can carry what the client has rewritten. */
export function toContinuation(
  { request: held, output }: HeldResponse,
  request: ResponsesRequest,
  takesNotes: boolean,
): Continuation | undefined {
  const { input } = request;
  if (input.length <= held.input.length || !beginsWith(request, held)) return undefined;

  const replyEnd = input.findIndex((item, n) => n >= held.input.length && !isModels(item));
  if (replyEnd === -1) return undefined;
  const [kept, news] = [input.slice(held.input.length, replyEnd), input.slice(replyEnd)];
  if (areAsWritten(kept, output)) return { reply: kept, news };

  // A signature can only speak of the reply just before its own.
  if (!takesNotes || kept.length === 0 || news.some(isModels)) return undefined;
  const endAt = output.findLastIndex(({ type }) => type === "reasoning") + 1;
  const isAligned = kept.length === output.length;
  const previousEnd = output.slice(endAt).map((written, n) =>
    toOriginal(written, isAligned ? kept[endAt + n] : undefined)
  );
  const reply = kept.slice(0, endAt).concat(restoreOriginals(kept.slice(endAt), previousEnd));
  return areAsWritten(reply, output) && roughLength(previousEnd) <= MOST_NOTED_LENGTH
    ? { reply, news, previousEnd }
    : undefined;
}
