import { Buffer } from "node:buffer";
import { Router } from "../backends/router.ts";
import type { Settings } from "../config/settings.ts";
import { Ledger } from "../ledger/ledger.ts";
import type { AccessOptions } from "../server/access.ts";
import { handlerFor, type HandlerOptions } from "../server/handler.ts";
import type { Upstreams } from "./choose_upstreams.ts";
import { shrinkHeapWhenIdle } from "./idle_heap.ts";
import { sleep } from "../util/sleep.ts";

export interface ProxyOptions extends AccessOptions, Pick<HandlerOptions, "onUsage" | "onRefusal"> {
  warn(message: string): void;
}

/** The handler as the commands run it: on the chosen upstreams, and with the ledger. */
export interface Proxy {
  handle(request: Request): Promise<Response>;
  router: Router;
  /** Ends the requests in flight with an error. */
  interrupt(): void;
  close(): Promise<void>;
}

export function openProxy(settings: Settings, { all, rules }: Upstreams, options: ProxyOptions): Proxy {
  const interruption = new AbortController();
  const upstreams = Object.fromEntries(all.map(({ name, upstream }) => [name, upstream]));
  const router = new Router({ upstreams, rules, model: settings.model, smallModel: settings.smallModel });
  const ledger = settings.ledgerPath ? new Ledger(settings.ledgerPath, options.warn) : undefined;
  const handle = handlerFor(router, {
    ...options,
    signal: interruption.signal,
    arrivals: ledger,
    // These bytes share a pool with others. That is cheaper, and safe where only the server gets them.
    toBytes: (text) => Buffer.from(text),
    onUsage(record): void {
      ledger?.add(record);
      options.onUsage?.(record);
    },
  });

  const idleness = shrinkHeapWhenIdle();

  return {
    handle(request): Promise<Response> {
      idleness.touch();
      return handle(request);
    },
    router,
    interrupt: () => interruption.abort(),
    async close(): Promise<void> {
      interruption.abort();
      idleness.stop();
      // The requests that this has ended are recorded before the next timer fires.
      await sleep();
      ledger?.close();
    },
  };
}
