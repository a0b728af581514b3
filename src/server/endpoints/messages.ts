import type { Reply, Turn } from "../../backends/backend.ts";
import { newId } from "../../protocol/ids.ts";
import { badField, toProxyError } from "../../protocol/proxy_error.ts";
import { messageStart } from "../../translate/response/reply_translator.ts";
import { Delivery, folded, streamed } from "../delivery.ts";
import { readMessagesRequest } from "../request_body.ts";
import { RequestScope } from "../request_scope.ts";
import { readTraits } from "../request_traits.ts";
import { type Arrival, toUsageRecord } from "../usage_record.ts";
import type { Services } from "./endpoint.ts";

async function readTurn(request: Request, scope: RequestScope): Promise<Turn> {
  const sessionId = request.headers.get("x-claude-code-session-id") ?? undefined;
  const body = await readMessagesRequest(request, scope);
  if (body.max_tokens === undefined) throw badField("max_tokens", "is required");
  return { id: newId("msg"), request: body, sessionId };
}

/**
 * Has the reply's outcome reported. That happens before the client gets the last events, so that a ledger holds every
 * figure that a client was told. A turn that the backend refuses gets a reply of one error event.
 */
async function reported(
  replying: Promise<Reply>,
  arrival: Arrival,
  services: Services,
): Promise<Pick<Reply, "headers" | "events">> {
  services.arrivals?.begin(arrival);
  try {
    const reply = await replying;
    reply.outcome.then((outcome) => services.onUsage(toUsageRecord(arrival, outcome)));
    return reply;
  } catch (thrown) {
    const error = toProxyError(thrown);
    services.arrivals?.withdraw(arrival.id);
    services.onRefusal(error);
    return { headers: {}, events: ReadableStream.from([[{ type: "error", error }]]) };
  }
}

/** `POST /v1/messages` */
export async function createMessage(request: Request, services: Services, requestId: string): Promise<Response> {
  const at = performance.now();
  const scope = new RequestScope(request, services);
  const turn = await readTurn(request, scope).catch((error) => {
    scope[Symbol.dispose]();
    throw error;
  });

  const { id, sessionId, request: { model, stream } } = turn;
  const arrival = { id, at, sessionId, requestedModel: model, traits: readTraits(request.headers, turn.request) };
  const replying = reported(services.backend.reply(turn, scope.signal), arrival, services);
  replying.then(() => scope.releaseBytes());
  const delivery = new Delivery(stream ? streamed(messageStart({ id, model })) : folded(), requestId, scope);
  delivery.run(replying, services.keepAliveMs).finally(() => scope[Symbol.dispose]());
  return await delivery.response;
}
