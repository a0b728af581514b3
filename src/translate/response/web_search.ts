import type { Citation, SearchResults } from "../../protocol/messages/reply.ts";
import type { OutputItem } from "../../protocol/responses/events.ts";
import type { SearchCall } from "../../protocol/responses/request.ts";
import type { TextPart } from "./draft.ts";
import { withoutMarkers } from "./visible_text.ts";

type Search = OutputItem<"web_search_call">;

/** Whether the upstream bills this item as a search. A look at a page that was found is not one. */
export function isBilledSearch(item: OutputItem | undefined): boolean {
  return item?.type === "web_search_call" && item.action.type === "search" && item.status !== "failed";
}

/** What was searched for, or which page was looked at. */
export function toSearchInput({ action: { query, queries, url, pattern } }: Search): { query: string } {
  return { query: queries.join("\n") || query || [url, pattern].filter(Boolean).join(" ") };
}

export function toSearchResults({ status, action }: Search): SearchResults {
  if (status === "failed") return { type: "web_search_tool_result_error", error_code: "unavailable" };
  return [...action.sources, { url: action.url, title: "" }].filter(({ url }) => url).map(({ url, title }) => (
    { type: "web_search_result", url, title: title || url, encrypted_content: "", page_age: null }
  ));
}

/** The search as an input item, for a later request. */
export function toSearchCall({ id, status, action }: Search): SearchCall {
  const { type, query, queries, url, pattern } = action;
  const call = { type: "web_search_call", id, status: status === "failed" ? status : "completed" } as const;
  if (type === "open_page") return { ...call, action: { type, url: url || undefined } };
  if (type === "find_in_page") return { ...call, action: { type, url, pattern } };
  const sources = action.sources.filter(({ url }) => url).map(({ url }) => ({ type: "url" as const, url }));
  return {
    ...call,
    action: {
      type: "search",
      query: query || undefined,
      queries: queries.length > 0 ? queries : undefined,
      sources: sources.length > 0 ? sources : undefined,
    },
  };
}

/** The pages that a part of a message cites. */
export function toCitations({ text, annotations }: TextPart): Citation[] {
  return annotations.filter(({ type }) => type === "url_citation").map(({ url, title, start_index, end_index }) => ({
    type: "web_search_result_location",
    url,
    title: title || null,
    cited_text: withoutMarkers(text.slice(start_index, end_index)).toWellFormed(),
    encrypted_index: "",
  }));
}
