import type { RouteName } from "../models/routes.ts";
import type { Quota } from "../transport/quota.ts";
import type { TokenCounts } from "../translate/usage.ts";
import type { Effort } from "../protocol/responses/request.ts";

/** What became of one request. It holds no prompt, reply or key, and `null` stands for unknown. */
export interface UsageRecord {
  /** The id of the message that the client got. */
  id: string;
  /** When the request came, in milliseconds since the epoch. */
  time: number;
  /** Claude Code's session id, or else a hash of the conversation's opening. */
  conversationId: string;
  /** The Claude Code subagent that made the request. */
  agentId: string | null;
  /** The route that the request took. */
  route: RouteName;
  /** The model that the client asked for. */
  requestedModel: string;
  /** The model that answered or, if the upstream did not say, the one that it was asked for. */
  model: string;
  /** The effort that was sent. */
  effort: Effort | null;
  /** How the request ended. `cancelled` means that the client left. */
  outcome: "completed" | "failed" | "cancelled";
  /** 200, the status of the failure even if it came in mid-stream, or 499 if the client left. */
  status: number;
  /** The cause of a failure, such as `context_length_exceeded`. */
  error: string | null;
  /** Time to the first delta. */
  firstTokenMs: number | null;
  /** Time to the end of the reply. */
  durationMs: number;
  /** The upstream's token counts. */
  usage: TokenCounts;
  /** Hosted searches made. */
  webSearches: number | null;
  /** The plan's quota, if the upstream reported it. */
  quota: Quota | null;
}
