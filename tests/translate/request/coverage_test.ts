import type { BetaContentBlockParam, MessageCreateParams } from "@anthropic-ai/sdk/resources/beta/messages/messages";
import { assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";

/** Compiles only if the list leaves out no member of `All`, so a new SDK release shows what it adds. */
function every<All>() {
  return <const List extends All[]>(...list: List & ([All] extends [List[number]] ? unknown : never)) => list as All[];
}

const FIELDS = every<keyof MessageCreateParams>()(
  ...[
    "model",
    "messages",
    "system",
    "max_tokens",
    "stream",
    "stop_sequences",
    "thinking",
    "tools",
    "tool_choice",
  ] as const,
  ...[
    "output_config",
    "output_format",
    "metadata",
    "speed",
    "service_tier",
    "cache_control",
    "betas",
    "thread",
  ] as const,
  ...["container", "compaction", "context_management", "mcp_servers", "inference_geo", "diagnostics"] as const,
  ...["billing_policy", "fallbacks", "fallback_credit_token", "resumption", "server_timeout_minutes"] as const,
  ...["user_profile_id", "workspace_id"] as const,
);

const BLOCKS = every<BetaContentBlockParam["type"]>()(
  ...[
    "text",
    "image",
    "document",
    "search_result",
    "thinking",
    "redacted_thinking",
    "tool_use",
    "tool_result",
  ] as const,
  ...["server_tool_use", "web_search_tool_result", "web_fetch_tool_result", "advisor_tool_result", "fallback"] as const,
  ...["code_execution_tool_result", "bash_code_execution_tool_result", "tool_search_tool_result"] as const,
  ...["text_editor_code_execution_tool_result", "mcp_tool_use", "mcp_tool_result", "mcp_tool_listing"] as const,
  ...["container_upload", "compaction", "tool_addition", "tool_removal"] as const,
);

describe("docs/compatibility.md", () => {
  it("accounts for every field and block of the SDK's request", () => {
    const page = Deno.readTextFileSync(new URL("../../../docs/compatibility.md", import.meta.url));
    assertEquals([...FIELDS, ...BLOCKS].filter((name) => !new RegExp(`\`${name}[\`.]`).test(page)), []);
  });
});
