import { STATUS_CODE } from "@std/http/status";
import { ProxyError } from "../protocol/proxy_error.ts";
import { countingTokens } from "./endpoints/count_tokens.ts";
import type { Endpoint, Services } from "./endpoints/endpoint.ts";
import { createMessage } from "./endpoints/messages.ts";
import { getModel, listModels, MODEL_PATH } from "./endpoints/models.ts";

/** A path, with or without a slash at its end. */
function path(pathname: string): URLPattern {
  return new URLPattern({ pathname: `${pathname}{/}?` });
}

/** What to say of a path that is not served. The first match counts. */
const NOT_SERVED: [RegExp, string][] = [
  [/^\/v1\/messages\/batches(\/|$)/, "Message batches are not served. Send each request to POST /v1/messages."],
  [/^\/v1\/files(\/|$)/, "Files are not served. Put the file into the message, as base64 or by its URL."],
  [/^\/v1\/v1\//, "There is no such endpoint. Leave /v1 off the base URL."],
  [/^\/(messages|models)(\/|$)/, "There is no such endpoint. This client needs /v1 at the end of its base URL."],
  [/^/, "There is no such endpoint. Messages go to POST /v1/messages."],
];

function notFound(request: Request): never {
  const { pathname } = new URL(request.url);
  throw new ProxyError(STATUS_CODE.NotFound, NOT_SERVED.find(([pattern]) => pattern.test(pathname))![1]);
}

/** Makes the function that hands each request to its endpoint, once its key has been checked. */
export function createDispatcher(
  services: Services,
): (request: Request, requestId: string) => Promise<Response> {
  const endpoints: { method: string; path: URLPattern; answer: Endpoint; needsNoKey?: true }[] = [
    { method: "POST", path: path("/v1/messages"), answer: createMessage },
    { method: "POST", path: path("/v1/messages/count_tokens"), answer: countingTokens() },
    { method: "GET", path: path("/v1/models"), answer: listModels },
    { method: "GET", path: MODEL_PATH, answer: getModel },
    { method: "GET", path: path("/health"), answer: () => Promise.resolve({ status: "ok" }), needsNoKey: true },
  ];

  return async (request, requestId) => {
    if (request.method === "OPTIONS") return new Response(null, { status: STATUS_CODE.NoContent });
    const method = request.method === "HEAD" ? "GET" : request.method;
    const endpoint = endpoints.find((each) => each.method === method && each.path.test(request.url));
    const client = endpoint?.needsNoKey ? undefined : services.access.checkKey(request);
    const answer = await (endpoint?.answer ?? notFound)(request, services, { requestId, client });
    return answer instanceof Response ? answer : Response.json(answer, { headers: { "request-id": requestId } });
  };
}
