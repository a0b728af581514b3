import { MessageFold } from "../translate/response/fold.ts";
import type { ProxyError } from "../protocol/proxy_error.ts";
import type { MessagesEvent } from "../protocol/messages/reply.ts";

/** A way to get a reply to the client. */
export interface Delivery {
  /** Resolves when the status is known, and rejects with a failure that comes before that. */
  response: Promise<Response>;
  /** Returns a promise while the client is behind. */
  send(event: MessagesEvent): Promise<void> | void;
  fail(error: ProxyError): void;
}

/** The non-streaming reply: the same events, folded into one message. */
export function foldedDelivery(headers: () => Record<string, string>): Delivery {
  const { promise, resolve, reject } = Promise.withResolvers<Response>();
  const fold = new MessageFold();
  return {
    response: promise,
    send(event): void {
      const message = fold.push(event);
      if (message) resolve(Response.json(message, { headers: headers() }));
    },
    fail: reject,
  };
}
