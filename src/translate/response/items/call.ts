import { isPortable, newId } from "../../../protocol/ids.ts";
import { isObject, nestsWithin, tryParseJson } from "../../../util/json.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { OutputItem } from "../../../protocol/responses/events.ts";
import { Item } from "./item.ts";

/** A function call becomes a `tool_use` block. The block opens with the name, so arguments wait until it is known. */
export class CallItem extends Item<"function_call"> {
  #callId = "";
  #arguments = "";

  override announce({ call_id, name }: OutputItem<"function_call">): void {
    this.#callId ||= call_id;
    this.name(name);
  }

  name(name: string): void {
    if (!name || this.lane.isOpen || this.finished) return;
    const { callIds, toolNames } = this.context;
    // Some servers reuse ids, which corrupts Claude Code's history.
    const usable = isPortable(this.#callId) && !callIds.has(this.#callId) && !this.findings.callIds.has(this.#callId);
    const id = usable ? this.#callId : newId("toolu");
    this.findings.callIds.add(id);
    this.lane.start({ type: "tool_use", id, name: toolNames.get(name) ?? name, input: {} });
    this.#send(this.#arguments);
  }

  protected write(text: string): void {
    this.#arguments += text;
    if (this.lane.isOpen) this.#send(text);
  }

  protected complete(item: OutputItem<"function_call"> | undefined): void {
    if (item) {
      this.announce(item);
      this.settle(0, item.arguments);
    }
    const input = tryParseJson(this.#arguments || "{}");
    const isWhole = this.lane.isOpen && isObject(input) && nestsWithin(input, LIMITS.nesting);
    if (item?.status === "incomplete") this.findings.brokenCall = "cut";
    else if (!isWhole) this.findings.brokenCall ??= "malformed";
  }

  #send(partial_json: string): void {
    if (partial_json) this.lane.delta({ type: "input_json_delta", partial_json });
  }
}
