import type { MessagesRequest } from "../../protocol/messages/request.ts";
import type { OfferedTool, ResponsesRequest, Tool, ToolReference } from "../../protocol/responses/request.ts";
import { type Layout, toReference } from "./layout.ts";

type ToolFields = Pick<ResponsesRequest, "tools" | "tool_choice" | "parallel_tool_calls">;

function toToolList(tools: OfferedTool[], namespace: string | undefined): Tool[] | undefined {
  if (tools.length === 0) return undefined;
  const functions = tools.filter((tool) => tool.type === "function");
  const placed: Tool[] = namespace && functions.length > 0
    ? [{ type: "namespace", name: namespace, description: "Tools that the client runs.", tools: functions }]
    : functions;
  return [...tools.filter((tool) => tool.type === "web_search"), ...placed];
}

/** `tool_choice` can name a function at the head, but not the search, and not a function in a namespace. */
export function canBeNamed(tool: OfferedTool | undefined, namespace: string | undefined): boolean {
  return tool?.type === "function" && !namespace;
}

/**
 * The request's tool fields. `allowed` names the tools that the model may call in this reply. Where the layout leaves
 * more than those callable, `tool_choice` narrows them down, as that is no part of the prefix.
 */
export function toToolFields(
  { headTools, callable, namespaces }: Layout,
  allowed: string[],
  choice: MessagesRequest["tool_choice"],
  namespace: string | undefined,
): ToolFields {
  if (callable.size === 0 && headTools.size === 0) return {};
  const referenceTo = (name: string): ToolReference => {
    const tool = callable.get(name)!;
    return toReference(
      tool,
      tool.type === "function" && namespaces.has(tool.name) ? namespaces.get(tool.name) : namespace,
    );
  };

  function toChoice(): ToolFields["tool_choice"] {
    if (choice?.type === "none" || allowed.length === 0) return "none";
    const forced = choice?.type === "tool" ? headTools.get(choice.name) : undefined;
    if (forced?.type === "function" && canBeNamed(forced, namespace)) return { type: "function", name: forced.name };
    const mode = !choice || choice.type === "auto" ? "auto" : "required";
    return allowed.length === callable.size ? mode : { type: "allowed_tools", mode, tools: allowed.map(referenceTo) };
  }

  return {
    tools: toToolList([...headTools.values()], namespace),
    tool_choice: toChoice(),
    parallel_tool_calls: !choice?.disable_parallel_tool_use,
  };
}
