import { toPortable } from "../../protocol/ids.ts";
import type { InputBlock, ServerResult } from "../../protocol/messages/content.ts";
import type { InputPart } from "../../protocol/responses/request.ts";

type Document = Extract<InputBlock, { type: "document" }>;

export function textParts(text: string): InputPart[] {
  return text ? [{ type: "input_text", text }] : [];
}

/** One `Label: value` line for each value that is given. */
function labels(values: Record<string, string | null | undefined>): InputPart[] {
  const lines = Object.entries(values).filter(([, value]) => value).map(([label, value]) => `${label}: ${value}`);
  return textParts(lines.join("\n"));
}

function dataUrl({ media_type, data }: { media_type: string; data: string }): string {
  return `data:${media_type};base64,${data}`;
}

function documentParts(source: Document["source"]): InputPart[] {
  switch (source.type) {
    case "base64":
      return [{ type: "input_file", filename: "document.pdf", file_data: dataUrl(source) }];
    case "url":
      return [{ type: "input_file", file_url: source.url }];
    case "text":
      return textParts(source.data);
    case "content":
      return source.content.flatMap(toParts);
  }
}

/** What the model is shown for a block from a user or a tool. */
export function toParts(block: InputBlock): InputPart[] {
  switch (block.type) {
    case "text":
      return textParts(block.text);
    case "image": {
      const { source } = block;
      return [{ type: "input_image", image_url: source.type === "url" ? source.url : dataUrl(source), detail: "auto" }];
    }
    case "document":
      return [...labels({ Document: block.title, Context: block.context }), ...documentParts(block.source)];
    case "search_result":
      return [...labels({ "Search result": block.title, Source: block.source }), ...block.content.flatMap(toParts)];
    case "tool_reference":
      return textParts(`The tool ${toPortable(block.tool_name)} is loaded, and you can call it now.`);
  }
}

/** A tool's output: one string where it is all text, which every server takes. */
export function toOutput(content: InputBlock[], failed: boolean): string | InputPart[] {
  const parts = content.flatMap(toParts);
  if (failed) parts.unshift(...textParts("The tool call failed with an error."));
  return parts.every((part) => part.type === "input_text") ? parts.map((part) => part.text).join("\n") : parts;
}

/** The result of a server's tool as ordinary content, without the fields that only Anthropic can decrypt. */
export function toInputBlocks(result: ServerResult): InputBlock[] {
  if (result.type === "mcp_tool_result") return result.content;
  if (result.type === "web_fetch_tool_result" && result.content.type === "web_fetch_result") {
    return [{ type: "text", text: `Fetched ${result.content.url}` }, result.content.content];
  }
  if (result.type === "tool_search_tool_result" && !result.content.error_code) return result.content.tool_references;
  const text = JSON.stringify(result.content, (key, value) => key.startsWith("encrypted_") ? undefined : value);
  return [{ type: "text", text }];
}
