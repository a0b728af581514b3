import type { Effort, JsonFormat, OfferedTool } from "../../protocol/responses/request.ts";
import { isSame } from "../../util/json.ts";
import type { SettingsChange } from "../signature_notes.ts";

export function isEmpty({ effort, format, tools }: SettingsChange): boolean {
  return effort === undefined && format === undefined && !tools?.length;
}

/** A tool in a signature's notes is compared with the same one of the request's on every turn. */
const twins = new WeakMap<OfferedTool, OfferedTool>();

function isSameTool(tool: OfferedTool | undefined, other: OfferedTool | undefined): boolean {
  if (!tool || !other || tool === other) return tool === other;
  if (twins.get(other) !== tool && isSame(tool, other)) twins.set(other, tool);
  return twins.get(other) === tool;
}

/** The settings at the head of the upstream's prefix, as they stand at one point of a conversation. */
export class PrefixSettings {
  effort: Effort | undefined;
  format: JsonFormat | undefined;
  /** The tools that the model may call, by the client's names for them. */
  readonly tools = new Map<string, OfferedTool>();

  /** Makes a change, and returns the part of it that was news. */
  apply({ effort, format, tools = [] }: SettingsChange): SettingsChange {
    const news: SettingsChange = {};
    if (effort !== undefined && effort !== this.effort) this.effort = news.effort = effort;
    if (format !== undefined && !isSame(format ?? undefined, this.format)) {
      this.format = (news.format = format) ?? undefined;
    }
    for (const [name, tool] of tools) {
      if (isSameTool(tool ?? undefined, this.tools.get(name))) continue;
      if (tool) this.tools.set(name, tool);
      else this.tools.delete(name);
      (news.tools ??= []).push([name, tool]);
    }
    return news;
  }

  /** Changes to the wanted settings, and returns what that took. */
  become(wanted: PrefixSettings): SettingsChange {
    const tools: SettingsChange["tools"] = [...wanted.tools];
    for (const name of this.tools.keys()) if (!wanted.tools.has(name)) tools.push([name, null]);
    return this.apply({ effort: wanted.effort, format: wanted.format ?? null, tools });
  }
}

/** One change that does what several do in turn. */
export function combine(changes: SettingsChange[]): SettingsChange {
  if (changes.length === 1) return changes[0];
  const tools = [...new Map(changes.flatMap(({ tools = [] }) => tools))];
  return {
    effort: changes.findLast(({ effort }) => effort !== undefined)?.effort,
    format: changes.findLast(({ format }) => format !== undefined)?.format,
    tools: tools.length > 0 ? tools : undefined,
  };
}
