// Puts a timeline of settings into a request. Where the model has a way, the opening settings stay at its head, and
// each change is an input item at its place. Where it has none, the head has today's settings.

import type { Feature } from "../../models/families.ts";
import type {
  ConfigurationUpdate,
  Effort,
  InputItem,
  JsonFormat,
  OfferedTool,
  ToolReference,
} from "../../protocol/responses/request.ts";
import type { SettingsChange } from "../signature_notes.ts";
import type { PrefixSettings } from "./prefix_settings.ts";
import type { Timeline } from "./timeline.ts";

export interface Layout {
  effort: Effort | undefined;
  format: JsonFormat | undefined;
  /** The tools at the head, by the client's names for them. */
  headTools: Map<string, OfferedTool>;
  /** Every tool that the input leaves callable. Some may not be wanted, and `tool_choice` must then rule them out. */
  callable: Map<string, OfferedTool>;
  input: InputItem[];
  /** The namespace that calls of a tool carry, by its upstream name, for each tool that an input item has added. */
  namespaces: Map<string, string | undefined>;
}

export function toReference(tool: OfferedTool, namespace?: string): ToolReference {
  return tool.type === "function" ? { type: "function", name: tool.name, namespace } : { type: tool.type };
}

/** Tools as the result of a search that the client ran, for models that take no `additional_tools`. */
function toSearchItems(tools: OfferedTool[], at: number): InputItem[] {
  const search = { call_id: `load_tools_${at}`, execution: "client", status: "completed" } as const;
  const query = tools.map((tool) => tool.type === "function" ? tool.name : tool.type).join(" ");
  const found = tools.map((tool) => tool.type === "function" ? { ...tool, defer_loading: true } : tool);
  return [
    { type: "tool_search_call", ...search, arguments: { query } },
    { type: "tool_search_output", ...search, tools: found },
  ];
}

/** Whether tools can be added in mid-conversation. */
export function canAddTools(features: ReadonlySet<Feature>): boolean {
  return features.has("additional_tools") || features.has("tool_search");
}

class LayoutBuilder implements Layout {
  effort: Effort | undefined;
  format: JsonFormat | undefined;
  headTools = new Map<string, OfferedTool>();
  callable: Map<string, OfferedTool>;
  input: InputItem[] = [];
  namespaces = new Map<string, string | undefined>();
  /** Every tool that the model has been shown. */
  #shown: Set<string>;
  #takesUpdates: boolean;

  constructor(
    opening: SettingsChange,
    private wanted: PrefixSettings,
    private features: ReadonlySet<Feature>,
    private clamp: (effort: Effort) => Effort | undefined,
  ) {
    this.#takesUpdates = features.has("configuration_update");
    this.effort = this.#takesUpdates && opening.effort && wanted.effort ? clamp(opening.effort) : wanted.effort;
    this.format = this.#takesUpdates ? opening.format ?? undefined : wanted.format;
    for (const [name, recorded] of canAddTools(features) ? opening.tools ?? [] : wanted.tools) {
      const tool = recorded && this.#definitionToShow(name, recorded);
      if (tool) this.headTools.set(name, tool);
    }
    this.callable = new Map(this.headTools);
    this.#shown = new Set(this.headTools.keys());
  }

  addItem(item: InputItem): void {
    const isForAddedTool = item.type === "function_call" && this.namespaces.has(item.name);
    this.input.push(isForAddedTool ? { ...item, namespace: this.namespaces.get(item.name) } : item);
  }

  /** Adds one `configuration_update` at most, as two in a row are refused. */
  addChange({ effort, format, tools = [] }: SettingsChange, at: number): void {
    const update: ConfigurationUpdate = { type: "configuration_update" };
    if (effort && this.wanted.effort) update.reasoning = { effort: this.clamp(effort) };
    if (format !== undefined) update.text = { format: format ?? { type: "text" } };

    const added: OfferedTool[] = [];
    for (const [name, recorded] of canAddTools(this.features) ? tools : []) {
      const tool = recorded && this.#definitionToShow(name, recorded);
      if (tool && !this.#shown.has(name)) {
        added.push(tool);
        this.#shown.add(name);
        this.callable.set(name, tool);
      } else if (this.#takesUpdates) {
        this.#updateTool(update, name, tool);
      }
    }
    if (added.length > 0) this.#addTools(added, at);
    if (this.#takesUpdates && Object.keys(update).length > 1) this.input.push(update);
  }

  /**
   * Without updates, a tool has one definition throughout, its latest. One that is no longer wanted can stay in its
   * place only if `allowed_tools` can rule it out.
   */
  #definitionToShow(name: string, recorded: OfferedTool): OfferedTool | undefined {
    if (this.#takesUpdates) return recorded;
    return this.wanted.tools.get(name) ?? (this.features.has("allowed_tools") ? recorded : undefined);
  }

  /** Removes a tool that the model has been shown, or gives it back, or gives it a new definition. */
  #updateTool(update: ConfigurationUpdate, name: string, definition: OfferedTool | null | undefined): void {
    const before = this.callable.get(name);
    if (definition) {
      ((update.tools ??= {}).add ??= []).push({ definition });
      this.callable.set(name, definition);
    } else if (before) {
      ((update.tools ??= {}).remove ??= []).push(toReference(before));
      this.callable.delete(name);
    }
  }

  /** A call of a tool that a search has found carries the tool's name as its namespace. */
  #addTools(tools: OfferedTool[], at: number): void {
    const isSearch = !this.features.has("additional_tools");
    if (isSearch) this.input.push(...toSearchItems(tools, at));
    else this.input.push({ type: "additional_tools", role: "developer", tools });
    for (const tool of tools) {
      if (tool.type === "function") this.namespaces.set(tool.name, isSearch ? tool.name : undefined);
    }
  }
}

/** `clamp` gives the nearest effort that the model takes, since an earlier reply may have been another model's. */
export function toLayout(
  items: InputItem[],
  { opening, changes }: Timeline,
  wanted: PrefixSettings,
  { features, clamp }: { features: ReadonlySet<Feature>; clamp: (effort: Effort) => Effort | undefined },
): Layout {
  const layout = new LayoutBuilder(opening, wanted, features, clamp);
  let next = 0;
  for (const { at, change } of changes) {
    while (next < at) layout.addItem(items[next++]);
    layout.addChange(change, at);
  }
  while (next < items.length) layout.addItem(items[next++]);
  return layout;
}
