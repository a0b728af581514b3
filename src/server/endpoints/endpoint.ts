import type { Backend } from "../../backends/backend.ts";
import type { ProxyError } from "../../protocol/proxy_error.ts";
import type { ByteBudget } from "../byte_budget.ts";
import type { ArrivalListener, UsageRecord } from "../usage_record.ts";

/** What the endpoints of one handler share. Its listeners never throw. */
export interface Services {
  backend: Backend;
  budget: ByteBudget;
  keepAliveMs: number;
  shutdown: AbortSignal | undefined;
  arrivals: ArrivalListener | undefined;
  onUsage(record: UsageRecord): void;
  onRefusal(error: ProxyError): void;
}

/** Answers a request with a response, or with the JSON for one. */
export type Endpoint = (request: Request, services: Services, requestId: string) => Promise<unknown>;
