import type { AccessOptions } from "../server/access.ts";
import { makePrivateFolder } from "../auth/private_file.ts";
import { refreshesDone } from "../auth/refresh.ts";
import { createHandler, type HandlerOptions } from "../server/handler.ts";
import { Ledger } from "../ledger/ledger.ts";
import { chooseRoute, type RouteChoice } from "./choose_route.ts";
import type { Settings } from "../config/settings.ts";

export interface ProxyOptions extends AccessOptions, Pick<HandlerOptions, "onUsage" | "onRefusal"> {
  warn(message: string): void;
}

/** The handler as the commands run it: on the chosen route, and with the ledger. */
export interface Proxy {
  handle(request: Request): Promise<Response>;
  /** Ends the replies in flight with an error. */
  interrupt(): void;
  close(): Promise<void>;
}

function openLedger({ home, ledgerPath }: Settings, warn: ProxyOptions["warn"]): Ledger | undefined {
  if (!ledgerPath) return undefined;
  try {
    makePrivateFolder(home);
  } catch {
    // The ledger reports that it cannot be opened.
  }
  return new Ledger(ledgerPath, warn);
}

export function openProxy(settings: Settings, firstChoice: RouteChoice, options: ProxyOptions): Proxy {
  const interruption = new AbortController();
  const build = ({ upstream }: RouteChoice): Proxy["handle"] =>
    createHandler({
      ...options,
      upstream,
      model: settings.model,
      smallModel: settings.smallModel,
      signal: interruption.signal,
      onUsage(record): void {
        ledger?.add(record);
        options.onUsage?.(record);
      },
    });

  let choice = firstChoice;
  let handler = build(choice);
  const ledger = openLedger(settings, options.warn);

  /** Until there are credentials, every request looks for them again, so that a new login needs no restart. */
  async function chooseAgain(request: Request): Promise<Response> {
    const next = await chooseRoute(settings);
    if (choice.missing && !next.missing) handler = build(choice = next);
    return handler(request);
  }

  return {
    handle: (request) => choice.missing ? chooseAgain(request) : handler(request),
    interrupt: () => interruption.abort(),
    async close(): Promise<void> {
      interruption.abort();
      ledger?.close();
      await refreshesDone();
    },
  };
}
