import type { Router } from "../../backends/router.ts";
import type { ProxyError } from "../../protocol/proxy_error.ts";
import type { Access } from "../access.ts";
import type { BodyParser } from "../body_parser.ts";
import type { ByteBudget } from "../byte_budget.ts";
import type { ArrivalListener, UsageRecord } from "../usage_record.ts";

/** What the endpoints of one handler share. Its listeners never throw. */
export interface Services {
  router: Router;
  access: Access;
  budget: ByteBudget;
  parser: BodyParser;
  keepAliveMs: number;
  /** Encodes a piece of a streamed reply. */
  toBytes(text: string): Uint8Array;
  shutdown: AbortSignal | undefined;
  arrivals: ArrivalListener | undefined;
  onUsage(record: UsageRecord): void;
  onRefusal(error: ProxyError): void;
}

/** The id of one request, and what stands for the key that it came with. */
export interface Caller {
  requestId: string;
  client: string | undefined;
}

/** Answers a request with a response, or with the JSON for one. */
export type Endpoint = (request: Request, services: Services, caller: Caller) => Promise<unknown>;
