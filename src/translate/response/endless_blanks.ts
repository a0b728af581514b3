import { LIMITS } from "../../protocol/limits.ts";
import { badUpstream } from "../../protocol/proxy_error.ts";
import type { Draft } from "./draft.ts";

function endsInsideString(json: string): boolean {
  return json.replace(/\\.|[^"\\]+/gs, "").replaceAll("\\", "").length % 2 === 1;
}

/**
 * A model that is held to JSON can fall into writing blanks for ever. Throws once a delta makes the run longer than
 * any layout needs. Inside a string, blanks are content, and the limit is far higher.
 */
export function checkForEndlessBlanks(draft: Draft, delta: string): void {
  const before = draft.blanks;
  draft.blanks = /\S/.test(delta) ? 0 : before + delta.length;
  const hasJustPassedLimit = before <= LIMITS.blanksInJson && draft.blanks > LIMITS.blanksInJson;
  if (draft.blanks > LIMITS.blanksInJsonString || (hasJustPassedLimit && !endsInsideString(draft.text))) {
    throw badUpstream("The model fell into writing blanks without end, in the middle of its JSON.");
  }
}
