import { newId } from "../../../protocol/ids.ts";
import type { SearchResults } from "../../../protocol/messages/reply.ts";
import type { OutputItem } from "../../../protocol/responses/events.ts";
import { Item } from "./item.ts";

type Search = OutputItem<"web_search_call">;

function toResults({ status, action }: Search): SearchResults {
  if (status === "failed") return { type: "web_search_tool_result_error", error_code: "unavailable" };
  return [...action.sources, { url: action.url, title: "" }].filter(({ url }) => url).map(({ url, title }) => (
    { type: "web_search_result", url, title: title || url, encrypted_content: "", page_age: null }
  ));
}

/** A hosted search, or a look at one of its pages, becomes a `server_tool_use` block and its result. */
export class SearchItem extends Item<"web_search_call"> {
  /** A search has no text of its own. */
  protected write(): void {}

  protected complete(item: Search | undefined): void {
    if (!item) return;
    const { type, query, queries, url, pattern } = item.action;
    if (type === "search" && item.status !== "failed") this.findings.searches++;
    const id = newId("srvtoolu");
    const input = { query: queries.join("\n") || query || [url, pattern].filter(Boolean).join(" ") };
    this.lane.start({ type: "server_tool_use", id, name: "web_search", input: {} });
    this.lane.delta({ type: "input_json_delta", partial_json: JSON.stringify(input) });
    this.lane.start({ type: "web_search_tool_result", tool_use_id: id, content: toResults(item) });
  }
}
