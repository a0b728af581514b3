// What the launcher says once Claude Code has left the screen.

import type { ProxyFlags } from "../../config/settings.ts";
import type { UsageRecord } from "../../server/usage_record.ts";
import { quote } from "../shell.ts";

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
