import type { UsageRecord } from "../record.ts";
import type { Catalogue } from "../upstream/catalogue.ts";
import type { Upstream } from "../upstream/options.ts";
import type { ProxyError } from "../wire/error.ts";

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
