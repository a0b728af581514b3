import { eventsOfError, type Relay, type Reply } from "../../backends/backend.ts";
import { toProxyError } from "../../protocol/proxy_error.ts";
import { messageStart } from "../../translate/response/reply_translator.ts";
import { type Deliverable, Delivery } from "../delivery.ts";
import { Folded, Streamed } from "../reply_format.ts";
import { readTurn } from "../request_body.ts";
import { RequestScope } from "../request_scope.ts";
import { branchOf, readTraits } from "../request_traits.ts";
import { type Arrival, toUsageRecord } from "../usage_record.ts";
import type { Caller, Services } from "./endpoint.ts";

/**
 * Has the reply's outcome reported. That happens before the client gets the last events, so that a ledger holds every
 * figure that a client was told. A turn that the backend refuses gets a reply of one error event.
 */
async function reported(
  replying: Promise<Reply | Relay>,
  arrival: Arrival,
  services: Services,
): Promise<Deliverable> {
  services.arrivals?.begin(arrival);
  try {
    const reply = await replying;
    reply.outcome.then((outcome) => services.onUsage(toUsageRecord(arrival, outcome)));
    return reply;
  } catch (thrown) {
    const error = toProxyError(thrown);
    services.arrivals?.withdraw(arrival.id);
    services.onRefusal(error);
    return { headers: {}, events: eventsOfError(error) };
  }
}

/** `POST /v1/messages` */
export async function createMessage(
  request: Request,
  services: Services,
  { requestId, client }: Caller,
): Promise<Response> {
  const at = performance.now();
  const scope = new RequestScope(request, services);
  const turn = await readTurn(request, scope, services, client).catch((error) => {
    scope[Symbol.dispose]();
    throw error;
  });

  const { id, sessionId, model, json } = turn;
  const arrival = { id, at, sessionId, requestedModel: model, traits: readTraits(request.headers, json) };
  turn.branch = branchOf(arrival.traits);
  const replying = reported(services.router.reply(turn, scope.signal), arrival, services);
  replying.then(() => scope.releaseBytes());
  // A reply that may be Anthropic's own must not be opened by the proxy.
  const start = services.router.relays ? undefined : messageStart({ id, model });
  const format = json.stream === true ? new Streamed(start) : new Folded();
  const delivery = new Delivery(format, requestId, scope, services);
  delivery.run(replying).finally(() => scope[Symbol.dispose]());
  return await delivery.response;
}
