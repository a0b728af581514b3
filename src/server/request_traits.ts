// What a request is for and where it comes from, by what Claude Code was seen to send. These label the usage record,
// and tell which socket a request should take. No reply depends on them.

import { toPortable } from "../protocol/ids.ts";
import type { JsonObject } from "../util/json.ts";
import { type Fingerprint, toFingerprint } from "./fingerprint.ts";
import { type RequestForm, textsIn, toForm, valueAt } from "../protocol/messages/unchecked.ts";

/** What a request is for. A client other than Claude Code makes only `main` and `compaction` ones. */
export type Purpose = "main" | "subagent" | "compaction" | "title" | "permission_check" | "search" | "other";

/** What a request's headers and form tell of it. */
export interface RequestTraits {
  /** The Claude Code subagent that made the request. */
  agentId: string | null;
  /** What it is for. */
  purpose: Purpose;
  /** The folder in which Claude Code works, if the request names it. Titles, checks and searches do not. */
  project: string | null;
  /** What a later request is compared with, if it misses the cache. */
  fingerprint: Fingerprint;
}

const COMPACTION_OPENING = "CRITICAL: Respond with TEXT ONLY";
/** How Claude Code asks for a suggested prompt, and for the answer to `/btw`. */
const ASIDE_OPENING = /^(\[SUGGESTION MODE: |<system-reminder>This is a side question )/;
const PERMISSION_CHECK_OPENING = "You are a security monitor";

/** Only a line that holds an absolute path counts, so that no other text of a prompt is taken for a folder. */
const FOLDER_LINE = /^(?: - Primary w|W)orking directory: ((?:\/|[A-Za-z]:[\\/]|\\\\).{0,1000})$/m;

/** How many system messages are searched for the folder. After a compaction, it may not be in the first. */
const SEARCHED_MESSAGES = 3;

function toPurpose(headers: Headers, request: JsonObject, form: RequestForm, isSubagent: boolean): Purpose {
  const { system, tools, messages } = form;
  // Claude Code sends this with CLAUDE_CODE_GATEWAY_HINT_HEADERS=1.
  const hint = headers.get("x-claude-code-request-class");
  const asked = textsIn(messages.findLast(({ role }) => role === "user")?.content);
  if (hint === "compaction" || asked.at(-1)?.startsWith(COMPACTION_OPENING)) return "compaction";
  if (tools.length === 1 && tools[0].name === "web_search") return "search";
  if (tools.length === 0 && system.some((text) => text.startsWith(PERMISSION_CHECK_OPENING))) return "permission_check";
  // Of Claude Code's requests, only those at the side have neither tools nor thinking.
  const isAtSide = hint
    ? hint === "auxiliary"
    : (tools.length === 0 && !request.thinking) || asked.some((text) => ASIDE_OPENING.test(text));
  if (!isAtSide) return isSubagent ? "subagent" : "main";
  return valueAt(request, "output_config", "format", "schema", "properties", "title") ? "title" : "other";
}

function folderIn(texts: string[]): string | undefined {
  for (const text of texts) {
    const folder = text.includes("orking directory: ") && text.match(FOLDER_LINE)?.[1];
    // A copy, because a part of a string keeps all of it in memory.
    if (folder) return structuredClone(folder);
  }
}

/** Claude Code describes its environment in a system message or, for some models, in a reminder or the system prompt. */
function toProject({ system, messages }: RequestForm): string | null {
  const notes = messages.filter(({ role }) => role === "system").slice(0, SEARCHED_MESSAGES);
  const reminders = textsIn(messages[0]?.content).filter((text) => text.startsWith("<system-reminder>"));
  return folderIn([...notes.flatMap(({ content }) => textsIn(content)), ...system, ...reminders]) ?? null;
}

/** Takes any JSON object for the request, and never throws. */
export function readTraits(headers: Headers, request: JsonObject): RequestTraits {
  const form = toForm(request);
  const agent = headers.get("x-claude-code-agent-id");
  const isClaudeCode = agent !== null || headers.has("x-claude-code-session-id");
  const isCompaction = Boolean(request.compaction);
  const purpose = isCompaction
    ? "compaction"
    : isClaudeCode
    ? toPurpose(headers, request, form, Boolean(agent))
    : "main";
  return {
    agentId: agent ? toPortable(agent) : null,
    purpose,
    project: isClaudeCode && purpose !== "permission_check" ? toProject(form) : null,
    fingerprint: toFingerprint(form),
  };
}

/**
 * A forked subagent or a question at the side extends its conversation, but must not continue it. The upstream would
 * then hold that request, and the conversation's next turn would have to go whole.
 */
export function branchOf({ agentId, purpose }: RequestTraits): string {
  return `${agentId ?? "main"}${purpose === "other" ? " aside" : ""}`;
}
