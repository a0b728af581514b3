import { badField } from "../../protocol/proxy_error.ts";
import { toPortable } from "../../protocol/ids.ts";
import type { PredefinedToolType, ToolChange, ToolParam } from "../../protocol/messages/request.ts";
import type { FunctionTool, OfferedTool, WebSearchTool } from "../../protocol/responses/request.ts";
import { onceIfLasting } from "../../util/lasting.ts";
import type { TranslationMemory } from "../memory.ts";
import type { SettingsChange } from "../signature_notes.ts";
import { PREDEFINED_TOOLS } from "./predefined_tools.ts";
import { qualifiesAsStrict, repairSchema } from "./schema.ts";

type CustomTool = Extract<ToolParam, { input_schema: unknown }>;
type PredefinedTool = Extract<ToolParam, { type: PredefinedToolType }>;
type ClientTool = CustomTool | PredefinedTool;
type SearchTool = Extract<ToolParam, { allowed_domains: unknown }>;

const isClientTool = (tool: ToolParam): tool is ClientTool => "input_schema" in tool || tool.type in PREDEFINED_TOOLS;
const isSearchTool = (tool: ToolParam): tool is SearchTool => "allowed_domains" in tool;
const isRunnable = (tool: ToolParam): tool is ClientTool | SearchTool => isClientTool(tool) || isSearchTool(tool);

function spellOut({ type, max_characters, ...tool }: PredefinedTool): CustomTool {
  const { description, input_schema } = PREDEFINED_TOOLS[type];
  const limit = max_characters ? `\nA view is cut off after ${max_characters} characters.` : "";
  return { ...tool, description: description + limit, input_schema };
}

function toFunctionTool(tool: ClientTool): FunctionTool {
  const { name, description, input_schema, input_examples, strict } = "input_schema" in tool ? tool : spellOut(tool);
  const parameters = repairSchema({ type: "object", ...input_schema });
  const examples = input_examples?.map((example) => `Example input: ${JSON.stringify(example)}`) ?? [];
  return {
    type: "function",
    name: toPortable(name),
    description: [description, ...examples].filter(Boolean).join("\n\n") || undefined,
    parameters,
    // Left unstated, strict mode is on, and the model fills every optional argument with junk.
    strict: strict === true && qualifiesAsStrict(parameters),
  };
}

const jsonBesideDescription = onceIfLasting((tool: ClientTool) => JSON.stringify({ ...tool, description: undefined }));

/** Kept as one object from turn to turn, a tool is also compared at no cost. */
function toRememberedTool(tool: ClientTool, { tools }: TranslationMemory): FunctionTool {
  const description = "description" in tool ? tool.description : undefined;
  const rest = jsonBesideDescription(tool);
  const known = tools.get(tool.name);
  if (known?.rest === rest && known.description === description) return known.tool;
  const entry = { description, rest, tool: toFunctionTool(tool) };
  tools.set(tool.name, entry, rest.length + (description?.length ?? 0));
  return entry.tool;
}

function toWebSearchTool({ allowed_domains, blocked_domains, user_location }: SearchTool): WebSearchTool {
  const tool: WebSearchTool = { type: "web_search" };
  if (allowed_domains.length > 0) tool.filters = { allowed_domains };
  if (blocked_domains.length > 0) tool.filters = { ...tool.filters, blocked_domains };
  if (user_location) tool.user_location = { type: "approximate", ...user_location };
  return tool;
}

/** The tools on offer, as the conversation loads and removes them. Loaded ones follow the others, in their order. */
export class Toolbox {
  /** In their upstream form, by the client's names for them. */
  readonly offered = new Map<string, OfferedTool>();
  #defined = new Map<string, ClientTool | SearchTool>();
  #removed = new Set<string>();
  #changed = new Set<string>();
  /** So that a tool that is removed and added again and again is converted once. */
  #converted = new Map<ClientTool | SearchTool, OfferedTool>();

  constructor(tools: ToolParam[], private memory: TranslationMemory) {
    // Only Anthropic's servers can run their tool search. With every tool on offer, the model needs none.
    const offerAll = !tools.every(isRunnable);
    tools.forEach((tool, index) => {
      if (this.#defined.has(tool.name)) throw badField(`tools.${index}.name`, "is the name of an earlier tool");
      if (!isRunnable(tool)) return;
      this.#defined.set(tool.name, tool);
      if (offerAll || !tool.defer_loading) this.#offer(tool.name);
    });
  }

  /** Offers a deferred tool that the conversation refers to. */
  load(name: string): void {
    if (!this.offered.has(name) && !this.#removed.has(name)) this.#offer(name);
  }

  /** Applies an addition or removal, and returns the name of its tool. */
  change({ type, tool }: ToolChange): string {
    const { name } = tool.type === "tool_definition" ? tool.definition : tool;
    if (tool.type === "tool_definition" && isRunnable(tool.definition)) this.#defined.set(name, tool.definition);
    if (type === "tool_addition") {
      this.#removed.delete(name);
      this.#offer(name);
    } else {
      this.#removed.add(name);
      this.offered.delete(name);
      this.#changed.add(name);
    }
    return name;
  }

  /** The tools that have been offered or removed since the last call. */
  takeChanges(): SettingsChange["tools"] {
    if (this.#changed.size === 0) return undefined;
    const names = [...this.#changed];
    this.#changed.clear();
    return names.map((name) => [name, this.offered.get(name) ?? null]);
  }

  /** The client's name of each tool, by its upstream name. */
  names(): Map<string, string> {
    return new Map(Array.from(this.#defined.keys(), (name) => [toPortable(name), name] as const));
  }

  /** Responses has no cap on searches, so the model is told of it. */
  instructions(): string[] {
    const cap = this.#defined.values().find(isSearchTool)?.max_uses;
    return cap ? [`Use web search at most ${cap} times in one reply.`] : [];
  }

  #offer(name: string): void {
    const tool = this.#defined.get(name);
    if (!tool) return;
    const convert = (): OfferedTool => isClientTool(tool) ? toRememberedTool(tool, this.memory) : toWebSearchTool(tool);
    this.offered.set(name, this.#converted.getOrInsertComputed(tool, convert));
    this.#changed.add(name);
  }
}
