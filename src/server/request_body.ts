import { badField, ProxyError } from "../protocol/proxy_error.ts";
import { holdsAtMost, tryParseJson } from "../util/json.ts";
import { LIMITS } from "../protocol/limits.ts";

/** A body as text, or `undefined` as soon as it passes `limit` bytes. */
export async function readText(body: ReadableStream<Uint8Array> | null, limit: number): Promise<string | undefined> {
  const decoder = new TextDecoder();
  let text = "";
  let size = 0;
  for await (const chunk of body ?? []) {
    size += chunk.length;
    if (size > limit) return undefined;
    text += decoder.decode(chunk, { stream: true });
  }
  return text + decoder.decode();
}

/** A request's JSON body. Throws a 413 if it is too large, and a 400 if it is cut short or not JSON. */
export async function readJson(request: Request): Promise<unknown> {
  const declared = request.headers.get("content-length");
  let text: string | undefined;
  try {
    if (declared === null) text = await readText(request.body, LIMITS.requestBytes);
    else if (Number(declared) <= LIMITS.requestBytes) text = await request.text();
  } catch {
    throw badField("body", "the connection broke before all of it came");
  }
  if (text === undefined) throw new ProxyError(413, "The request is larger than the limit of 64 MiB.");
  if (!holdsAtMost(text, LIMITS.containers)) {
    throw badField("body", "holds or nests more arrays and objects than the limit of 1,000,000");
  }
  const body = tryParseJson(text);
  if (body === undefined) throw badField("body", "is not valid JSON");
  return body;
}
