// A request with `compaction` asks for a summary of its conversation. Any model can write one.

import type { MessagesEvent } from "../protocol/messages/reply.ts";
import type { MessagesRequest, ToolChange } from "../protocol/messages/request.ts";
import type { Reply } from "./backend.ts";

const INSTRUCTIONS = "The conversation so far is about to be replaced by a summary that you write now. Whoever goes " +
  "on will have nothing else, so say what the user wants and has ruled out, what has been done and found, and what " +
  "comes next. Keep names, paths, figures and other exact details that are still needed. Begin by saying that this " +
  "is a summary of the conversation so far, and reply with nothing but the summary.";

/** The instructions go last and the tools stay, so that the conversation is read from the cache. */
function askForSummary(request: MessagesRequest): MessagesRequest {
  const text = request.compaction?.instructions?.trim() || INSTRUCTIONS;
  return {
    ...request,
    messages: [...request.messages, { role: "user", content: [{ type: "text", text }] }],
    tool_choice: { type: "none" },
    stop_sequences: [],
    output_config: { effort: request.output_config?.effort },
    output_format: undefined,
  };
}

/** The tools that messages have added or removed. The summary takes the place of those messages. */
function toolChangesIn({ messages }: MessagesRequest): ToolChange[] {
  return messages.flatMap(({ content }) =>
    content.flatMap((block) => {
      if (block.type === "compaction") return block.tool_changes;
      return block.type === "tool_addition" || block.type === "tool_removal" ? [block] : [];
    })
  );
}

/** Turns a reply's text into one compaction block. That is empty unless the model finished, so no history is lost. */
function asCompaction(flow: Reply["events"], changes: ToolChange[]): Reply["events"] {
  const texts: string[] = [];
  function convert(event: MessagesEvent): MessagesEvent[] {
    if (event.type === "content_block_delta" && event.delta.type === "text_delta") {
      texts[event.index] = (texts[event.index] ?? "") + event.delta.text;
    }
    if ("index" in event) return [];
    if (event.type !== "message_delta") return [event];
    const content = event.delta.stop_reason === "end_turn" && texts.filter(Boolean).join("\n\n").trim() || null;
    const block = { type: "compaction", content: null, encrypted_content: null } as const;
    const tool_changes = content && changes.length > 0 ? changes : undefined;
    return [
      { type: "content_block_start", index: 0, content_block: { ...block, tool_changes } },
      { type: "content_block_delta", index: 0, delta: { ...block, type: "compaction_delta", content } },
      { type: "content_block_stop", index: 0 },
      content ? { ...event, delta: { ...event.delta, stop_reason: "compaction" } } : event,
    ];
  }
  return (sink) =>
    flow({
      take(batch): void | Promise<void> {
        const events = batch.flatMap(convert);
        if (events.length > 0) return sink.take(events);
      },
    });
}

/** Has a request answered, and one for a compaction by a summary. */
export function withCompaction(
  request: MessagesRequest,
  answer: (asked: MessagesRequest) => Promise<Reply>,
): Promise<Reply> {
  if (!request.compaction) return answer(request);
  const changes = toolChangesIn(request);
  return answer(askForSummary(request)).then((reply) => ({ ...reply, events: asCompaction(reply.events, changes) }));
}
