// What the proxy sends to its clients: the part of Anthropic's Messages API that a Responses upstream can fill.

import type { ProxyError } from "../proxy_error.ts";

/** Token counts in Anthropic's terms. The three input figures add up to the whole input. */
export interface ClaudeUsage {
  /** Input that was neither read from the cache nor written to it. */
  input_tokens: number;
  /** Input written to the cache. */
  cache_creation_input_tokens: number;
  /** The same by lifetime, with all of it under the shorter one. Absent if nothing was written. */
  cache_creation?: { ephemeral_5m_input_tokens: number; ephemeral_1h_input_tokens: number };
  /** Input read from the cache. */
  cache_read_input_tokens: number;
  /** All output, thinking included. */
  output_tokens: number;
  /** The part of the output that was thinking. Absent if the upstream did not say. */
  output_tokens_details?: { thinking_tokens: number };
  /** Hosted searches. Absent if there were none. */
  server_tool_use?: { web_search_requests: number; web_fetch_requests: number };
}

/** The usage in a reply: the counts, and `null` for each other field that Anthropic's types require. */
export type ReplyUsage =
  & Omit<ClaudeUsage, "cache_creation" | "server_tool_use">
  & { [Field in "cache_creation" | "server_tool_use"]: NonNullable<ClaudeUsage[Field]> | null }
  & Record<"fallback_credit" | "inference_geo" | "iterations" | "service_tier" | "speed", null>;

/** A web page that a text block draws on. */
export type Citation = {
  type: "web_search_result_location";
  url: string;
  title: string | null;
  cited_text: string;
  encrypted_index: string;
};

/** The pages that a hosted search found, or its failure. */
export type SearchResults =
  | { type: "web_search_result"; url: string; title: string; encrypted_content: string; page_age: null }[]
  | { type: "web_search_tool_result_error"; error_code: "unavailable" };

/** Who has called a tool. Here it is always the model itself. */
export type Caller = { type: "direct" };

/** One block of a reply. */
export type ContentBlock =
  | { type: "text"; text: string; citations: Citation[] | null }
  | { type: "thinking"; thinking: string; signature: string }
  | { type: "tool_use" | "server_tool_use"; id: string; name: string; input: unknown; caller: Caller }
  | { type: "web_search_tool_result"; tool_use_id: string; content: SearchResults; caller: Caller }
  | { type: "compaction"; content: string | null; encrypted_content: null; tool_changes?: unknown[] };

/** An addition to the open block. */
export type BlockDelta =
  | { type: "text_delta"; text: string }
  | { type: "citations_delta"; citation: Citation }
  | { type: "thinking_delta"; thinking: string; estimated_tokens: null }
  | { type: "signature_delta"; signature: string }
  | { type: "input_json_delta"; partial_json: string }
  | { type: "compaction_delta"; content: string | null; encrypted_content: null };

/** Why a reply ended. */
export type StopReason =
  | "end_turn"
  | "tool_use"
  | "max_tokens"
  | "stop_sequence"
  | "pause_turn"
  | "refusal"
  | "compaction";

/** How a reply ended. */
export type Stop = { stop_reason: StopReason; stop_sequence: string | null; stop_details: null; container: null };

/** A whole reply. */
export type Message = {
  id: string;
  type: "message";
  role: "assistant";
  model: string;
  content: ContentBlock[];
  stop_reason: StopReason | null;
  stop_sequence: string | null;
  stop_details: null;
  container: null;
  context_management: null;
  diagnostics: null;
  usage: ReplyUsage;
};

/** An event that opens, extends or closes a block. */
export type BlockEvent =
  | { type: "content_block_start"; index: number; content_block: ContentBlock }
  | { type: "content_block_delta"; index: number; delta: BlockDelta }
  | { type: "content_block_stop"; index: number };

/** An event of a streamed reply. The last one is `message_stop` or `error`. */
export type MessagesEvent =
  | { type: "message_start"; message: Message }
  | BlockEvent
  | { type: "message_delta"; delta: Stop; usage: ReplyUsage; context_management: null }
  | { type: "message_stop" }
  | { type: "error"; error: ProxyError };
