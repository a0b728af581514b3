import type { Feature } from "../../models/families.ts";
import { toPortable } from "../../protocol/ids.ts";
import type { InputBlock, ServerResult, ToolResult, ToolUse } from "../../protocol/messages/content.ts";
import type { MessageParam, ToolChange } from "../../protocol/messages/request.ts";
import type { Effort, InputItem, InputPart } from "../../protocol/responses/request.ts";
import { onceIfLasting } from "../../util/lasting.ts";
import type { Signature } from "../signature.ts";
import type { Original } from "../signature_notes.ts";
import { restoreOriginals } from "./originals.ts";
import { textParts, toInputBlocks, toOutput, toParts } from "./parts.ts";
import type { Replay } from "./replay.ts";
import type { Checkpoint } from "./timeline.ts";
import type { Toolbox } from "./toolbox.ts";

type Message<Role> = Extract<MessageParam, { role: Role }>;
type CallOutput = Extract<InputItem, { type: "function_call_output" }>;

function toCallOutput(id: string, output: CallOutput["output"]): CallOutput {
  return { type: "function_call_output", call_id: toPortable(id), output };
}

// Made once, these are also compared at no cost with those of the request before.
const outputOf = onceIfLasting(({ tool_use_id, content, is_error, status }: ToolResult) =>
  toCallOutput(tool_use_id, toOutput(content, is_error || status === "failed"))
);
const partsOf = onceIfLasting(toParts);
const argumentsOf = onceIfLasting(({ input }: ToolUse) => JSON.stringify(input));

export interface HistoryOptions {
  toolbox: Toolbox;
  replay: Replay;
  features: ReadonlySet<Feature>;
  /** The namespace of the calls, on a route that has one. */
  namespace: string | undefined;
  /** The nearest effort that the model takes. */
  clamp(effort: Effort): Effort | undefined;
}

/**
 * Turns messages into input items, and tells the toolbox of each tool that they load.
 * A message's items depend on no later message, so each turn's input extends the last one's.
 */
export class History {
  readonly items: InputItem[] = [];
  /** One before each earlier reply. */
  readonly checkpoints: Checkpoint[] = [];
  /** The position of each call, by the client's id for it. */
  readonly calls = new Map<string, number>();
  /** The texts that count for this turn alone, where the model takes them apart from the input. */
  readonly turnInstructions: string[] = [];
  /** What the first user message shows. */
  opening: InputPart[] | undefined;
  /** The outputs of the server's tools in the reply that is being added. */
  #serverOutputs = new Map<string, CallOutput>();
  #statedEffort: Effort | undefined;
  /** Where the items of the latest reply stand that follow its last reasoning. */
  #previousEnd = [0, 0];

  constructor(messages: MessageParam[], private options: HistoryOptions) {
    const lastUser = messages.findLastIndex(({ role }) => role === "user");
    messages.forEach((message, index) => {
      if (message.role === "assistant") this.#addAssistant(message, index);
      else if (message.role === "user") this.#addUser(message);
      else this.#addSystem(message, index < lastUser);
    });
  }

  /** Marks the place before a reply. */
  addCheckpoint(notes?: Checkpoint["notes"]): void {
    const stated = { effort: this.#statedEffort, tools: this.options.toolbox.takeChanges() };
    this.checkpoints.push({ at: this.items.length, stated, notes });
    this.#statedEffort = undefined;
  }

  #addSystem({ content, clear_at, output_config }: Message<"system">, isBeforeLastUser: boolean): void {
    if (output_config?.effort) this.#statedEffort = this.options.clamp(output_config.effort);
    const isFleeting = clear_at === "next_user_message";
    // Elsewhere a fleeting text stands in the input until it is cleared, and the prefix then changes.
    const staysOutOfInput = isFleeting && (isBeforeLastUser || this.options.features.has("bound_reasoning"));
    const parts = content.flatMap((block) => {
      if (block.type !== "text" || !staysOutOfInput) return this.#show(block);
      if (!isBeforeLastUser) this.turnInstructions.push(block.text);
      return [];
    });
    if (parts.length === 0) return;
    if (this.options.features.has("developer")) this.items.push({ type: "message", role: "developer", content: parts });
    else this.#addUserParts([...textParts("<system-reminder>\n"), ...parts, ...textParts("\n</system-reminder>")]);
  }

  /** Some chat templates take no two user messages in a row. */
  #addUserParts(content: InputPart[]): void {
    if (content.length === 0) return;
    const last = this.items.at(-1);
    const canJoin = !this.options.features.has("developer") && last?.type === "message" && last.role === "user";
    if (canJoin) content.forEach((part) => last.content.push(part));
    else this.items.push({ type: "message", role: "user", content: [...content] });
  }

  #show(block: InputBlock | ToolChange): InputPart[] {
    const { toolbox } = this.options;
    if (block.type === "tool_removal") {
      return textParts(`The tool ${toPortable(toolbox.change(block))} is no longer available.`);
    }
    if (block.type === "tool_addition") return toParts({ type: "tool_reference", tool_name: toolbox.change(block) });
    this.#loadReferences([block]);
    return partsOf(block);
  }

  #loadReferences(content: InputBlock[]): void {
    for (const block of content) if (block.type === "tool_reference") this.options.toolbox.load(block.tool_name);
  }

  /** Results come first, in the order of their calls, whatever order the client has them in. */
  #addUser({ content }: Message<"user">): void {
    const position = ({ tool_use_id }: ToolResult): number => this.calls.get(tool_use_id) ?? this.calls.size;
    const results = content.filter((block) => block.type === "tool_result").sort((a, b) => position(a) - position(b));
    for (const result of results) {
      this.#loadReferences(result.content);
      this.items.push(outputOf(result));
    }
    const parts = content.flatMap((block) => block.type === "tool_result" ? [] : this.#show(block));
    if (parts.length > 0) this.opening ??= parts;
    this.#addUserParts(parts);
  }

  #addAssistant({ content }: Message<"assistant">, index: number): void {
    const { replay } = this.options;
    const notes = replay.notesOf(index);
    if (notes?.previousEnd) this.#restorePreviousEnd(notes.previousEnd);
    this.addCheckpoint(notes);
    this.#serverOutputs.clear();
    const callsClient = content.some(({ type }) => type === "tool_use");
    const last = content.findLast(({ type }) => type === "text" || type === "server_tool_use");
    let sinceReasoning = this.items.length;
    for (const block of content) {
      if ("tool_use_id" in block) this.#addServerResult(block);
      else if ("input" in block) this.#addCall(block);
      else if (block.type === "thinking") {
        this.#addReasoning(block.thinking, replay.reasoningOf(block, index), sinceReasoning);
        sinceReasoning = this.items.length;
      } else if (block.type === "text" && block.text) {
        const phase = block === last && !callsClient ? "final_answer" : "commentary";
        this.items.push({ type: "message", role: "assistant", content: block.text, phase });
      } else if (block.type === "compaction" && block.content) {
        this.#startAgain([...textParts(block.content), ...block.tool_changes.flatMap((change) => this.#show(change))]);
        sinceReasoning = this.items.length;
      }
    }
    this.#previousEnd = [sinceReasoning, this.items.length];
  }

  /** The next reply continued on a socket, where the upstream still had the model's own words. */
  #restorePreviousEnd(originals: Original[]): void {
    const [from, to] = this.#previousEnd;
    const after = this.items.splice(to);
    for (const item of restoreOriginals(this.items.splice(from), originals).concat(after)) this.items.push(item);
  }

  /** A compaction's summary stands for everything before it. */
  #startAgain(summary: InputPart[]): void {
    this.items.length = 0;
    for (let n = this.checkpoints.length - 1; this.checkpoints[n]?.at > 0; n--) this.checkpoints[n].at = 0;
    this.#addUserParts(this.opening = summary);
  }

  #addReasoning(text: string, signature: Signature | undefined, sinceReasoning: number): void {
    if (!signature?.reasoning) return;
    const { reasoning, notes: { originals } } = signature;
    if (originals && this.options.features.has("bound_reasoning")) {
      for (const item of restoreOriginals(this.items.splice(sinceReasoning), originals)) this.items.push(item);
    }
    this.items.push({ type: "reasoning", summary: text ? [{ type: "summary_text", text }] : [], ...reasoning });
  }

  #addCall(call: ToolUse): void {
    const { type, id, name } = call;
    this.calls.set(id, this.calls.size);
    this.items.push({
      type: "function_call",
      call_id: toPortable(id),
      name: toPortable(name),
      namespace: this.options.namespace,
      arguments: argumentsOf(call),
    });
    if (type === "tool_use") return this.options.toolbox.load(name);
    // The upstream rejects a call with no output, and a paused turn can end before a server's tool does.
    const output = toCallOutput(id, "The tool did not finish.");
    this.items.push(output);
    this.#serverOutputs.set(id, output);
  }

  /** A result that comes in a later reply than its call is added there, as the earlier output has been sent. */
  #addServerResult(result: ServerResult): void {
    const content = toInputBlocks(result);
    this.#loadReferences(content);
    const hasFailed = "is_error" in result && result.is_error === true;
    const item = this.#serverOutputs.get(result.tool_use_id);
    if (item) return void (item.output = toOutput(content, hasFailed));
    const news = `The tool call ${toPortable(result.tool_use_id)} has now ${hasFailed ? "failed" : "finished"}:`;
    this.#addUserParts([...textParts(news), ...content.flatMap(toParts)]);
  }
}
