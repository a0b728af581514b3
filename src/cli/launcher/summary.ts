// What the launcher says once Claude Code has left the screen.

import type { ProxyFlags } from "../../config/settings.ts";
import type { UsageRecord } from "../../server/usage_record.ts";
import { TOKEN_FIELDS } from "../../translate/usage.ts";
import { withCommas } from "../../util/text.ts";
import { describeDropped } from "../log.ts";
import { quote } from "../shell.ts";

/** A count that no request reported is left out, or for thinking called unknown. It is never given as 0. */
function describeTokens(records: UsageRecord[]): string {
  const sums = TOKEN_FIELDS.map(([field, label]) => {
    const counts = records.flatMap(({ usage }) => usage[field] ?? []);
    return counts.length > 0 && `${withCommas(counts.reduce((sum, count) => sum + count))} ${label.replace("_", " ")}`;
  });
  const thinking = sums.pop();
  const unknown = records.filter(({ usage }) => usage.thinking_tokens === null).length;
  return [
    `${records.length} request${records.length === 1 ? "" : "s"}`,
    ...sums.filter(Boolean),
    thinking
      ? `of which ${thinking}${unknown > 0 ? ` (${unknown} reported no thinking count)` : ""}`
      : "thinking unknown",
  ].join(", ");
}

/** The lines on what a run has used. */
export function summarize(records: UsageRecord[]): string[] {
  const dropped: Record<string, number> = {};
  for (const [reason, count] of records.flatMap(({ droppedReasoning }) => Object.entries(droppedReasoning))) {
    dropped[reason] = (dropped[reason] ?? 0) + count;
  }
  return [
    ...Object.keys(dropped).length > 0 ? [`thinkthrough: reasoning dropped: ${describeDropped(dropped)}`] : [],
    ...records.length > 0 ? [`thinkthrough: ${describeTokens(records)}`] : [],
  ];
}

/** Claude Code's own hint names plain `claude`. A flag's value that may hold a secret is left for the user to fill. */
export function resumeHint(records: UsageRecord[], flags: ProxyFlags): string[] {
  const session = records.findLast(({ purpose }) => purpose === "main")?.conversationId;
  if (!session) return [];
  const { route, upstream, transport, model, smallModel, header = [], ledger } = flags;
  const repeated = Object.entries({ route, upstream, transport, model, "small-model": smallModel })
    .flatMap(([name, value]) => value ? [`--${name}`, /[?@]/.test(value) ? "…" : quote(value)] : []);
  const words = [...repeated, ...header.map(() => "--header …"), ...ledger === false ? ["--no-ledger"] : []];
  return ["To resume it through thinkthrough:", ["thinkthrough claude", ...words, "--resume", session].join(" ")];
}
