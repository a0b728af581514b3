import { readTurn } from "../request_body.ts";
import { RequestScope } from "../request_scope.ts";
import type { Endpoint } from "./endpoint.ts";
import { sleep } from "../../util/sleep.ts";

/** Makes `POST /v1/messages/count_tokens`. */
export function countingTokens(): Endpoint {
  let queue: Promise<unknown> = Promise.resolve();
  return async (request, services, { client }) => {
    using scope = new RequestScope(request, services);
    // Claude Code sends some 25 counts at once. Each gets its own turn of the event loop, so that streams go on.
    await (queue = queue.then(() => sleep()));
    const turn = await readTurn(request, scope, services, client);
    return await services.router.countTokens(turn, scope.signal);
  };
}
