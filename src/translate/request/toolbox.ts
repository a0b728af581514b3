import { badField } from "../../protocol/proxy_error.ts";
import { toPortable } from "../../protocol/ids.ts";
import type { MessagesRequest, ToolChange, ToolParam } from "../../protocol/messages/request.ts";
import type { FunctionTool, ResponsesRequest, Tool, WebSearchTool } from "../../protocol/responses/request.ts";
import { qualifiesAsStrict, repairSchema } from "./schema.ts";

type ClientTool = Extract<ToolParam, { input_schema: unknown }>;
type SearchTool = Extract<ToolParam, { allowed_domains: unknown }>;
type ToolFields = Pick<ResponsesRequest, "tools" | "tool_choice" | "parallel_tool_calls">;

const isClientTool = (tool: ToolParam): tool is ClientTool => "input_schema" in tool;
const isSearchTool = (tool: ToolParam): tool is SearchTool => "allowed_domains" in tool;
const isRunnable = (tool: ToolParam): tool is ClientTool | SearchTool => isClientTool(tool) || isSearchTool(tool);

function toFunctionTool({ name, description, input_schema, input_examples, strict }: ClientTool): FunctionTool {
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

function toWebSearchTool({ allowed_domains, blocked_domains, user_location }: SearchTool): WebSearchTool {
  const tool: WebSearchTool = { type: "web_search" };
  if (allowed_domains.length > 0) tool.filters = { allowed_domains };
  if (blocked_domains.length > 0) tool.filters = { ...tool.filters, blocked_domains };
  if (user_location) tool.user_location = { type: "approximate", ...user_location };
  return tool;
}

/** The tools on offer, as the conversation loads and removes them. Loaded ones follow the others, in their order. */
export class Toolbox {
  #defined = new Map<string, ClientTool | SearchTool>();
  #offered = new Set<string>();
  #removed = new Set<string>();

  constructor(tools: ToolParam[]) {
    // Only Anthropic's servers can run their tool search. With every tool on offer, the model needs none.
    const offerAll = !tools.every(isRunnable);
    tools.forEach((tool, index) => {
      if (this.#defined.has(tool.name)) throw badField(`tools.${index}.name`, "is the name of an earlier tool");
      if (!isRunnable(tool)) return;
      this.#defined.set(tool.name, tool);
      if (offerAll || !tool.defer_loading) this.#offered.add(tool.name);
    });
  }

  /** Offers a deferred tool that the conversation refers to. */
  load(name: string): void {
    if (this.#defined.has(name) && !this.#removed.has(name)) this.#offered.add(name);
  }

  /** Applies an addition or removal, and returns the name of its tool. */
  change({ type, tool }: ToolChange): string {
    const { name } = tool.type === "tool_definition" ? tool.definition : tool;
    if (tool.type === "tool_definition" && isRunnable(tool.definition)) this.#defined.set(name, tool.definition);
    if (type === "tool_addition") {
      this.#removed.delete(name);
      this.load(name);
    } else {
      this.#removed.add(name);
      this.#offered.delete(name);
    }
    return name;
  }

  /** The client's name of each tool, by its upstream name. */
  names(): Map<string, string> {
    return new Map(this.#defined.keys().map((name) => [toPortable(name), name]));
  }

  /** Responses has no cap on searches, so the model is told of it. */
  instructions(): string[] {
    const cap = this.#defined.values().find(isSearchTool)?.max_uses;
    return cap ? [`Use web search at most ${cap} times in one reply.`] : [];
  }

  /** The request's tool fields. With a `namespace`, function tools are wrapped in it. */
  toFields(choice: MessagesRequest["tool_choice"], namespace: string | undefined): ToolFields {
    let toolChoice: ToolFields["tool_choice"];
    let names: Iterable<string> = this.#offered;
    if (choice?.type === "tool") {
      this.load(choice.name);
      if (!this.#offered.has(choice.name)) throw badField("tool_choice.name", "names no tool in this request");
      // `tool_choice` cannot name the search or a function in a namespace. Offering it alone has the same effect.
      const canBeNamed = !namespace && isClientTool(this.#defined.get(choice.name)!);
      toolChoice = canBeNamed ? { type: "function", name: toPortable(choice.name) } : "required";
      if (!canBeNamed) names = [choice.name];
    } else {
      toolChoice = choice?.type === "any" ? "required" : choice?.type ?? "auto";
    }

    const offered = Array.from(names, (name) => this.#defined.get(name)!);
    if (offered.length === 0) return {};
    const functions = offered.filter(isClientTool).map(toFunctionTool);
    const placed: Tool[] = namespace && functions.length > 0
      ? [{ type: "namespace", name: namespace, description: "Tools that the client runs.", tools: functions }]
      : functions;
    return {
      tools: [...offered.filter(isSearchTool).map(toWebSearchTool), ...placed],
      tool_choice: toolChoice,
      parallel_tool_calls: !choice?.disable_parallel_tool_use,
    };
  }
}
