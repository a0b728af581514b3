import { isPortable, newId } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { BlockDelta, Caller, ContentBlock, MessagesEvent } from "../../protocol/messages/reply.ts";
import { badUpstream } from "../../protocol/proxy_error.ts";
import { isObject, nestsWithin, tryParseJson } from "../../util/json.ts";
import type { ReplyContext } from "../reply_context.ts";
import type { Draft } from "./draft.ts";
import { Signer } from "./signer.ts";
import { MARKER_START, toVisibleText } from "./visible_text.ts";
import { toCitations, toSearchInput, toSearchResults } from "./web_search.ts";

/** How the upstream's reply has ended: with all that the model had to say, or cut short by a limit or a filter. */
export type Ending = "whole" | "cut";

/** What comes after writing a draft: wait for more of it, go on to the next, or write nothing more. */
type Step = "wait" | "next" | "stop";

const caller: Caller = Object.freeze({ type: "direct" });

/** Clients would guess at arguments that are not whole, and run the tool with a part of them. */
function isWholeCall({ name, text, hasFinalValue }: Draft): boolean {
  const input = text === "" && hasFinalValue ? {} : tryParseJson(text);
  return name !== "" && isObject(input) && nestsWithin(input, LIMITS.nesting);
}

function takeUnsent(draft: Draft): string {
  const { unsent } = draft;
  draft.sent += unsent;
  draft.unsent = "";
  return unsent;
}

/**
 * Writes drafts as content blocks. The upstream interleaves its items, but clients need whole blocks, one after
 * another. So only the earliest unfinished draft is written as it grows, and the others wait their turn.
 */
export class BlockWriter {
  /** The stop sequence that ended the reply, if one did. */
  stopSequence: string | null = null;
  /** The ids that this reply's calls were given. */
  readonly callIds = new Set<string>();
  #turn = 0;
  #hasStopped = false;
  #blockIndex = -1;
  #isBlockOpen = false;
  #heldText = "";
  #signer: Signer;
  #written: MessagesEvent[] = [];

  constructor(private drafts: readonly Draft[], private context: ReplyContext) {
    this.#signer = new Signer(context);
  }

  /** Adds an event to those that have been written. */
  emit(event: MessagesEvent): void {
    this.#written.push(event);
  }

  /** The events that have been written since the last call. */
  takeWritten(): MessagesEvent[] {
    const written = this.#written;
    this.#written = [];
    return written;
  }

  /** Writes what is new. `ending` is given once the reply has ended, and so every draft has. */
  write(ending?: Ending): void {
    for (; !this.#hasStopped && this.#turn < this.drafts.length; this.#turn++) {
      const draft = this.drafts[this.#turn];
      if (!this.#isBlockOpen && draft.type !== "reasoning" && this.#signer.needsBlock) this.#writeNotes();
      const step = this.#writeDraft(draft, ending);
      if (step === "wait") return;
      this.#signer.noteWritten(draft);
      this.#closeBlock();
      this.#hasStopped = step === "stop";
    }
  }

  #writeDraft(draft: Draft, ending: Ending | undefined): Step {
    const hasEnded = draft.final !== undefined || ending !== undefined;
    switch (draft.type) {
      case "message":
        return this.#isAside(draft) ? this.#writeAside(draft, ending) : this.#writeText(draft, hasEnded);
      case "reasoning":
        return this.#writeThinking(draft, hasEnded);
      case "function_call":
        return this.#writeCall(draft, hasEnded, ending);
      case "web_search_call":
        return hasEnded ? this.#writeSearch(draft) : "wait";
    }
  }

  /** A message becomes one text block, or none if it is empty. Citations go last, as they point into all of it. */
  #writeText(draft: Draft, hasEnded: boolean): Step {
    const { stopSequences } = this.context;
    const text = this.#heldText + takeUnsent(draft);
    if (text && !this.#isBlockOpen) this.#openBlock({ type: "text", text: "", citations: null });
    const isPlain = stopSequences.length === 0 && !text.includes(MARKER_START);
    const visible = isPlain ? { shown: text, held: "" } : toVisibleText(text, stopSequences, hasEnded);
    if (visible.shown) this.#addDelta({ type: "text_delta", text: visible.shown });
    this.#heldText = visible.held;
    this.stopSequence = visible.stopSequence ?? null;
    if (this.stopSequence !== null) return "stop";
    if (!hasEnded) return "wait";
    for (const citation of draft.parts.flatMap(toCitations)) this.#addDelta({ type: "citations_delta", citation });
    return "next";
  }

  /** Under a JSON format, commentary is JSON too, and a client would take it for the answer. */
  #isAside(draft: Draft): boolean {
    return this.context.isJson === true && draft.phase === "commentary";
  }

  /** Such commentary is left out, unless the reply ends with nothing after it. */
  #writeAside(draft: Draft, ending: Ending | undefined): Step {
    const isFollowed = this.drafts.slice(this.#turn + 1).some(({ type }) => /message|function_call/.test(type));
    if (!isFollowed) return ending ? this.#writeText(draft, true) : "wait";
    if (draft.sent) throw badUpstream("The upstream sent commentary as if it were the JSON answer.");
    return "next";
  }

  /** The block opens at once, so that a long silence can be filled with empty deltas. */
  #writeThinking(draft: Draft, hasEnded: boolean): Step {
    if (this.context.thinking === "none") return "next";
    if (!this.#isBlockOpen) this.#openBlock({ type: "thinking", thinking: "", signature: "" });
    const thinking = this.context.thinking === "text" && takeUnsent(draft);
    if (thinking) this.#addDelta({ type: "thinking_delta", thinking, estimated_tokens: null });
    if (!hasEnded) return "wait";
    this.#addDelta({ type: "signature_delta", signature: this.#signer.sign(draft) });
    return "next";
  }

  /** An empty thinking block, for notes that cannot wait for the model's next reasoning. */
  #writeNotes(): void {
    this.#openBlock({ type: "thinking", thinking: "", signature: "" });
    this.#addDelta({ type: "signature_delta", signature: this.#signer.sign() });
    this.#closeBlock();
  }

  /** A client may run the tool as soon as its block closes. So a broken call stays open, unless the reply was cut. */
  #writeCall(draft: Draft, hasEnded: boolean, ending: Ending | undefined): Step {
    if (draft.name) {
      const name = this.context.toolNames.get(draft.name) ?? draft.name;
      if (!this.#isBlockOpen) {
        this.#openBlock({ type: "tool_use", id: this.#claimCallId(draft), name, input: {}, caller });
      }
      if (draft.unsent) this.#addDelta({ type: "input_json_delta", partial_json: takeUnsent(draft) });
    }
    if (hasEnded && isWholeCall(draft)) return "next";
    if (ending === "whole") throw badUpstream("The model made a tool call without a name or valid JSON arguments.");
    return ending ? "stop" : "wait";
  }

  /** Some servers reuse ids, which corrupts Claude Code's history. Such a call gets a new one. */
  #claimCallId({ callId }: Draft): string {
    const isUsable = isPortable(callId) && !this.context.callIds.has(callId) && !this.callIds.has(callId);
    const id = isUsable ? callId : newId("toolu");
    this.callIds.add(id);
    return id;
  }

  /** A hosted search, or a look at one of its pages, becomes a `server_tool_use` block and its result. */
  #writeSearch({ final }: Draft): Step {
    if (final?.type !== "web_search_call") return "next";
    const id = newId("srvtoolu");
    this.#openBlock({ type: "server_tool_use", id, name: "web_search", input: {}, caller });
    this.#addDelta({ type: "input_json_delta", partial_json: JSON.stringify(toSearchInput(final)) });
    this.#closeBlock();
    this.#openBlock({ type: "web_search_tool_result", tool_use_id: id, content: toSearchResults(final), caller });
    return "next";
  }

  #openBlock(content_block: ContentBlock): void {
    this.#isBlockOpen = true;
    this.emit({ type: "content_block_start", index: ++this.#blockIndex, content_block });
  }

  #addDelta(delta: BlockDelta): void {
    this.emit({ type: "content_block_delta", index: this.#blockIndex, delta });
  }

  #closeBlock(): void {
    if (this.#isBlockOpen) this.emit({ type: "content_block_stop", index: this.#blockIndex });
    this.#isBlockOpen = false;
  }
}
