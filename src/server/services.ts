import type { UsageRecord } from "./usage_record.ts";
import type { Catalogue } from "../models/catalogue.ts";
import type { Upstream } from "../transport/upstream.ts";
import type { ProxyError } from "../protocol/proxy_error.ts";

/** What the endpoints of one handler share. */
export interface Services {
  upstream: Upstream;
  catalogue: Catalogue;
  keepAliveMs: number;
  /** Each request in flight, as the function that ends it early. */
  inFlight: Set<(reason: ProxyError) => void>;
  /** Never throws. */
  report(record: UsageRecord): void;
}
