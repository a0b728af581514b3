import { STATUS_CODE } from "@std/http/status";
import { LimitedBytesTransformStream } from "@std/streams/limited-bytes-transform-stream";
import { LIMITS } from "../protocol/limits.ts";
import { type MessagesRequest, parseMessagesRequest } from "../protocol/messages/request.ts";
import { badField, ProxyError } from "../protocol/proxy_error.ts";
import { abortable } from "../util/abortable.ts";
import { holdsAtMost, tryParseJson } from "../util/json.ts";

function tooLarge(): ProxyError {
  return new ProxyError(STATUS_CODE.ContentTooLarge, "The request is larger than the limit of 64 MiB.");
}

/** A body that declares its length is refused unread if that is too much. Any other is counted as it comes. */
async function readText(request: Request): Promise<string> {
  const declared = request.headers.get("content-length");
  if (Number(declared) > LIMITS.requestBytes) throw tooLarge();
  try {
    if (declared !== null) return await request.text();
    const limit = new LimitedBytesTransformStream(LIMITS.requestBytes, { error: true });
    return await new Response(request.body?.pipeThrough(limit)).text();
  } catch (error) {
    throw error instanceof RangeError ? tooLarge() : badField("body", "the connection broke before all of it came");
  }
}

/** Reads and checks a request's body. Throws a 413 if it is too large, and a 400 that names any other fault. */
export async function readMessagesRequest(request: Request, signal: AbortSignal): Promise<MessagesRequest> {
  const text = await abortable(readText(request), signal);
  if (!holdsAtMost(text, LIMITS.containers)) {
    throw badField("body", "holds or nests more arrays and objects than the limit of 1,000,000");
  }
  const body = tryParseJson(text);
  if (body === undefined) throw badField("body", "is not valid JSON");
  return parseMessagesRequest(body);
}
