import { toPortable } from "../../protocol/ids.ts";
import type { InputBlock, ServerResult, ToolResult, ToolUse } from "../../protocol/messages/content.ts";
import type { MessageParam, ToolChange } from "../../protocol/messages/request.ts";
import type { InputItem, InputPart } from "../../protocol/responses/request.ts";
import { fromSignature } from "../signature.ts";
import { textParts, toInputBlocks, toOutput, toParts } from "./parts.ts";
import type { Toolbox } from "./toolbox.ts";

type Content<Role> = Extract<MessageParam, { role: Role }>["content"];
type CallOutput = Extract<InputItem, { type: "function_call_output" }>;

/** The items for an upstream that cannot take the earlier reasoning. */
export function withoutReasoning(items: InputItem[]): InputItem[] {
  return items.filter(({ type }) => type !== "reasoning");
}

/**
 * Turns messages into input items, and tells the toolbox of each tool that they load.
 * A message's items depend on no later message, so each turn's input extends the last one's and the cache holds.
 */
export class History {
  readonly items: InputItem[] = [];
  /** The position of each call, by the client's id for it. */
  readonly calls = new Map<string, number>();
  #serverOutputs = new Map<string, CallOutput>();
  #toolbox: Toolbox;
  #namespace: string | undefined;

  constructor(messages: MessageParam[], toolbox: Toolbox, namespace: string | undefined) {
    this.#toolbox = toolbox;
    this.#namespace = namespace;
    const lastUser = messages.findLastIndex(({ role }) => role === "user");
    messages.forEach((message, index) => {
      if (message.role === "assistant") return this.#addAssistant(message.content);
      if (message.role === "user") return this.#addUser(message.content);
      // The one exception to the rule above, and the client's own choice.
      const cleared = message.clear_at === "next_user_message" && index < lastUser;
      const shown = cleared ? message.content.filter(({ type }) => type !== "text") : message.content;
      this.#addMessage("developer", shown.flatMap((block) => this.#show(block)));
    });
  }

  #addMessage(role: "user" | "developer", content: InputPart[]): void {
    if (content.length > 0) this.items.push({ type: "message", role, content });
  }

  #show(block: InputBlock | ToolChange): InputPart[] {
    if (block.type === "tool_removal") {
      return textParts(`The tool ${toPortable(this.#toolbox.change(block))} is no longer available.`);
    }
    if (block.type === "tool_addition") {
      return toParts({ type: "tool_reference", tool_name: this.#toolbox.change(block) });
    }
    this.#loadReferences([block]);
    return toParts(block);
  }

  #loadReferences(content: InputBlock[]): void {
    for (const block of content) if (block.type === "tool_reference") this.#toolbox.load(block.tool_name);
  }

  /** Results come first, in the order of their calls, whatever order the client has them in. */
  #addUser(content: Content<"user">): void {
    const position = ({ tool_use_id }: ToolResult): number => this.calls.get(tool_use_id) ?? this.calls.size;
    const results = content.filter((block) => block.type === "tool_result").sort((a, b) => position(a) - position(b));
    for (const result of results) {
      this.#loadReferences(result.content);
      this.#addOutput(result.tool_use_id, toOutput(result.content, result.is_error || result.status === "failed"));
    }
    this.#addMessage("user", content.flatMap((block) => block.type === "tool_result" ? [] : this.#show(block)));
  }

  #addAssistant(content: Content<"assistant">): void {
    const callsClient = content.some(({ type }) => type === "tool_use");
    const last = content.findLast(({ type }) => type === "text" || type === "server_tool_use");
    for (const block of content) {
      if ("tool_use_id" in block) this.#addServerResult(block);
      else if ("input" in block) this.#addCall(block);
      else if (block.type === "thinking") this.#addReasoning(block.thinking, block.signature);
      else if (block.type === "text" && block.text) {
        const phase = block === last && !callsClient ? "final_answer" : "commentary";
        this.items.push({ type: "message", role: "assistant", content: block.text, phase });
      } else if (block.type === "compaction" && block.content) {
        // The summary stands for everything before it.
        this.items.length = 0;
        this.#addMessage("user", [...textParts(block.content), ...block.tool_changes.flatMap((c) => this.#show(c))]);
      }
    }
  }

  #addReasoning(text: string, signature: string): void {
    const sealed = fromSignature(signature);
    if (sealed) {
      this.items.push({ type: "reasoning", summary: text ? [{ type: "summary_text", text }] : [], ...sealed });
    }
  }

  #addCall({ type, id, name, input }: ToolUse): void {
    this.calls.set(id, this.calls.size);
    this.items.push({
      type: "function_call",
      call_id: toPortable(id),
      name: toPortable(name),
      namespace: this.#namespace,
      arguments: JSON.stringify(input),
    });
    if (type === "tool_use") this.#toolbox.load(name);
    // The upstream rejects a call with no output, and a paused turn can end before a server's tool does.
    else this.#serverOutputs.set(id, this.#addOutput(id, "The tool did not finish."));
  }

  #addOutput(id: string, output: CallOutput["output"]): CallOutput {
    const item: CallOutput = { type: "function_call_output", call_id: toPortable(id), output };
    this.items.push(item);
    return item;
  }

  #addServerResult(result: ServerResult): void {
    const content = toInputBlocks(result);
    this.#loadReferences(content);
    const item = this.#serverOutputs.get(result.tool_use_id);
    if (item) item.output = toOutput(content, "is_error" in result && result.is_error === true);
    else this.#addMessage("user", content.flatMap(toParts));
  }
}
