import { ProxyError } from "../proxy_error.ts";
import { valueAt } from "./unchecked.ts";

/**
 * The proxy keeps no conversation. Told that threads are not supported, the SDKs' tool runners send the whole history
 * from then on. Their `thread` helper would fail, and so is told that this one thread is lost.
 */
export function refuseContinuedThread(body: unknown, helperHeader: () => string | undefined = () => undefined): void {
  if (valueAt(body, "thread", "type") !== "continue") return;
  const message = "thread: the proxy keeps no threads. Send the whole conversation, as the SDKs' helpers now will.";
  const [status, code] = /thread/i.test(helperHeader() ?? "")
    ? [404, "thread_not_found"]
    : [400, "thread_unsupported_request"];
  throw new ProxyError(status, message, {
    code,
    details: { error_code: code },
  });
}
