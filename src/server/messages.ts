import { translate } from "../translate/request/to_responses_request.ts";
import { readJson } from "./request_body.ts";
import { badField } from "../protocol/proxy_error.ts";
import { toPortable } from "../protocol/ids.ts";
import { parseMessagesRequest } from "../protocol/messages/request.ts";
import { Exchange } from "./exchange.ts";
import type { Services } from "./services.ts";

/** `POST /v1/messages` */
export async function createMessage(request: Request, services: Services, requestId: string): Promise<Response> {
  const at = performance.now();
  const { headers, signal } = request;
  const sessionId = headers.get("x-claude-code-session-id") ?? undefined;
  const agent = headers.get("x-claude-code-agent-id");

  const params = parseMessagesRequest(await readJson(request));
  if (params.max_tokens === undefined) throw badField("max_tokens", "is required");
  const model = await services.catalogue.resolve(params.model);
  const translation = translate(params, model, services.upstream.route, sessionId);

  const arrival = { requestId, agentId: agent ? toPortable(agent) : null, stream: params.stream === true, at, signal };
  return new Exchange(services, translation, arrival).run();
}
