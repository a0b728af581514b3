import { STATUS_CODE } from "@std/http/status";
import { LimitedBytesTransformStream } from "@std/streams/limited-bytes-transform-stream";
import type { Turn } from "../backends/backend.ts";
import { newId } from "../protocol/ids.ts";
import { LIMITS } from "../protocol/limits.ts";
import { parseModelName } from "../protocol/messages/request.ts";
import { badField, ProxyError } from "../protocol/proxy_error.ts";
import { abortable } from "../util/abortable.ts";
import { countValues } from "../util/count_values.ts";
import { isObject } from "../util/json.ts";
import type { Services } from "./endpoints/endpoint.ts";
import type { RequestScope } from "./request_scope.ts";

/** A value takes as much memory as this many bytes of text, however short it is. */
const BYTES_FOR_EACH_VALUE = 30;

function tooLarge(): ProxyError {
  return new ProxyError(STATUS_CODE.ContentTooLarge, "The request is larger than the limit of 64 MiB.");
}

/** A body that declares its length is refused unread if that is too much. Any other is counted as it comes. */
async function readBytes(request: Request, scope: RequestScope): Promise<Uint8Array<ArrayBuffer>> {
  const declared = request.headers.get("content-length");
  if (Number(declared) > LIMITS.requestBytes) throw tooLarge();
  scope.holdBytes(Number(declared) || 0);
  try {
    if (declared !== null) return await request.bytes();
    const limit = new LimitedBytesTransformStream(LIMITS.requestBytes, { error: true });
    const held = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, controller): void {
        scope.holdBytes(chunk.length);
        controller.enqueue(chunk);
      },
    });
    return await new Response(request.body?.pipeThrough(limit).pipeThrough(held)).bytes();
  } catch (error) {
    if (error instanceof ProxyError) throw error;
    throw error instanceof RangeError ? tooLarge() : badField("body", "the connection broke before all of it came");
  }
}

/**
 * Reads a request as far as it takes to route it. Throws a 413 if it is too large, a 529 if there is no room for it
 * now, and a 400 that names any other fault.
 */
export async function readTurn(
  request: Request,
  scope: RequestScope,
  { router, access, parser }: Services,
  client?: string,
): Promise<Turn> {
  const bytes = await abortable(readBytes(request, scope), scope.signal);
  const values = countValues(bytes, LIMITS.jsonValues);
  if (values > LIMITS.jsonValues) {
    throw badField("body", "holds or nests more JSON values than the limit of 500,000");
  }
  scope.holdBytes(values * BYTES_FOR_EACH_VALUE);
  const json = parser.parse(bytes, client);
  if (!isObject(json)) throw badField("body", json === undefined ? "is not valid JSON" : "expected Object");
  return {
    id: newId("msg"),
    model: parseModelName(json),
    json,
    bytes: router.relays ? bytes : undefined,
    sessionId: request.headers.get("x-claude-code-session-id") ?? undefined,
    client,
    query: () => new URL(request.url).search,
    headersWithoutKey: () => access.withoutKey(request),
  };
}
