import { ResponsesBackend } from "../backends/responses_backend.ts";
import type { Settings } from "../config/settings.ts";
import { Ledger } from "../ledger/ledger.ts";
import type { Catalogue } from "../models/catalogue.ts";
import type { AccessOptions } from "../server/access.ts";
import { handlerFor, type HandlerOptions } from "../server/handler.ts";
import type { UpstreamOptions } from "../transport/upstream.ts";

export interface ProxyOptions extends AccessOptions, Pick<HandlerOptions, "onUsage" | "onRefusal"> {
  warn(message: string): void;
}

/** The handler as the commands run it: on the chosen route, and with the ledger. */
export interface Proxy {
  handle(request: Request): Promise<Response>;
  catalogue: Catalogue;
  secrets: string[];
  /** Ends the requests in flight with an error. */
  interrupt(): void;
  close(): Promise<void>;
}

export function openProxy(settings: Settings, upstream: UpstreamOptions, options: ProxyOptions): Proxy {
  const interruption = new AbortController();
  const backend = new ResponsesBackend(upstream, settings);
  const ledger = settings.ledgerPath ? new Ledger(settings.ledgerPath, options.warn) : undefined;
  const handle = handlerFor(backend, {
    ...options,
    signal: interruption.signal,
    arrivals: ledger,
    onUsage(record): void {
      ledger?.add(record);
      options.onUsage?.(record);
    },
  });

  return {
    handle,
    catalogue: backend.catalogue,
    secrets: backend.secrets,
    interrupt: () => interruption.abort(),
    async close(): Promise<void> {
      interruption.abort();
      // The requests that this has ended are recorded before the next timer fires.
      await new Promise((resolve) => setTimeout(resolve));
      ledger?.close();
    },
  };
}
