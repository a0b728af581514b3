// Reasoning is bound to all that came before it, and that includes the earlier items of its own reply. Clients do not
// keep those as they were: Claude Code reorders and trims arguments, adds defaults, and drops blank text.

import type { InputItem } from "../../protocol/responses/request.ts";
import { isObject, tryParseJson } from "../../util/json.ts";
import { withoutMarkers } from "../response/visible_text.ts";
import type { Original } from "../signature_notes.ts";

function withoutBlanks(value: unknown): string {
  return String(value).replace(/\s+/g, "");
}

/** Whether a value is the original but for order, added members, blanks, and a start such as `cd there &&`. */
function isTidied(original: unknown, kept: unknown, depth = 0): boolean {
  if (typeof original !== "object" || original === null) {
    const [before, after] = [withoutBlanks(original), withoutBlanks(kept)];
    return before === after || (before.startsWith("cd") && after !== "" && before.endsWith(`&&${after}`));
  }
  if (typeof kept !== "object" || kept === null || depth > 128) return false;
  return Object.entries(original).every(([key, value]) => isTidied(value, Reflect.get(kept, key), depth + 1));
}

/**
 * The items as the model wrote them, in place of those that the client kept. If the client has really changed one,
 * that is its own choice: it gets its way, and the reasoning after it is lost.
 */
export function restoreOriginals(kept: InputItem[], originals: Original[]): InputItem[] {
  const restored: InputItem[] = [];
  let next = 0;
  for (const original of originals) {
    const item: InputItem | undefined = kept[next];
    if ("isKept" in original) {
      if (!item) return kept;
      restored.push(kept[next++]);
    } else if ("text" in original) {
      const shown = withoutMarkers(original.text).trim();
      if (item?.type === "message" && item.role === "assistant" && item.content.trim() === shown) next++;
      else if (shown && !original.isHidden) return kept;
      restored.push({ type: "message", role: "assistant", content: original.text, phase: original.phase });
    } else if ("arguments" in original) {
      const input = tryParseJson(original.arguments || "{}");
      if (item?.type !== "function_call" || !isObject(input) || !isTidied(input, JSON.parse(item.arguments))) {
        return kept;
      }
      restored.push({ ...item, arguments: original.arguments });
      next++;
    } else {
      // The client has a search as a call and its output.
      if (item?.type !== "function_call" || kept[next + 1]?.type !== "function_call_output") return kept;
      restored.push(original.search);
      next += 2;
    }
  }
  return next === kept.length ? restored : kept;
}
