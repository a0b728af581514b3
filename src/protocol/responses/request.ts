// What the proxy sends upstream: the part of OpenAI's Responses API that a Messages request needs.

/** How hard a model reasons. */
export type Effort = "low" | "medium" | "high" | "xhigh" | "max";

/** From least to most. */
export const EFFORTS: readonly Effort[] = ["low", "medium", "high", "xhigh", "max"];

/** A piece of a message or of a tool's output. */
export type InputPart =
  | { type: "input_text"; text: string }
  | { type: "input_image"; image_url: string; detail: "auto" }
  | { type: "input_file"; filename?: string; file_data?: string; file_url?: string };

/** An entry of the conversation. */
export type InputItem =
  | { type: "message"; role: "user" | "developer"; content: InputPart[] }
  | { type: "message"; role: "assistant"; content: string; phase?: "commentary" | "final_answer" }
  | { type: "reasoning"; id?: string; summary: { type: "summary_text"; text: string }[]; encrypted_content: string }
  | { type: "function_call"; call_id: string; name: string; namespace?: string; arguments: string }
  | { type: "function_call_output"; call_id: string; output: string | InputPart[] }
  | { type: "additional_tools"; role: "developer"; tools: OfferedTool[] }
  | { type: "tool_search_call"; call_id: string; execution: "client"; status: "completed"; arguments: unknown }
  | { type: "tool_search_output"; call_id: string; execution: "client"; status: "completed"; tools: OfferedTool[] }
  | ConfigurationUpdate
  | SearchCall;

/** Changes the effort, the format or the tools from its place in the input on. */
export type ConfigurationUpdate = {
  type: "configuration_update";
  reasoning?: { effort?: Effort };
  text?: { format: JsonFormat | { type: "text" } };
  tools?: { add?: { definition: OfferedTool }[]; remove?: ToolReference[] };
};

/** A search that the upstream ran in an earlier reply. */
export type SearchCall = {
  type: "web_search_call";
  id: string;
  status: "completed" | "failed";
  action:
    | { type: "search"; query?: string; queries?: string[]; sources?: { type: "url"; url: string }[] }
    | { type: "open_page"; url?: string }
    | { type: "find_in_page"; url: string; pattern: string };
};

/** The schema that the answer must follow. */
export type JsonFormat = { type: "json_schema"; name: string; schema: Record<string, unknown>; strict: boolean };

/** A tool that the client runs. */
export type FunctionTool = {
  type: "function";
  name: string;
  description?: string;
  parameters: Record<string, unknown>;
  strict: boolean;
  defer_loading?: boolean;
};

/** The search that the upstream runs. */
export type WebSearchTool = {
  type: "web_search";
  filters?: { allowed_domains?: string[]; blocked_domains?: string[] };
  user_location?: { type: "approximate" } & { [K in "city" | "region" | "country" | "timezone"]?: string | null };
};

/** A tool that the model can call. */
export type OfferedTool = FunctionTool | WebSearchTool;

/** Names a tool that has been offered. */
export type ToolReference = { type: "function"; name: string; namespace?: string } | { type: "web_search" };

/** An entry of `tools`. */
export type Tool =
  | OfferedTool
  | { type: "namespace"; name: string; description: string; tools: FunctionTool[] };

/** The body of `POST /responses`. Members that are `undefined` are not sent. */
export type ResponsesRequest = {
  model: string;
  instructions?: string;
  input: InputItem[];
  tools?: Tool[];
  tool_choice?: "auto" | "required" | "none" | { type: "function"; name: string } | {
    type: "allowed_tools";
    mode: "auto" | "required";
    tools: ToolReference[];
  };
  parallel_tool_calls?: boolean;
  reasoning?: { effort: Effort; summary?: "auto" };
  include?: ("reasoning.encrypted_content" | "web_search_call.action.sources")[];
  text?: { format: JsonFormat };
  max_output_tokens?: number;
  temperature?: number;
  top_p?: number;
  service_tier?: "priority";
  prompt_cache_key: string;
  stream: true;
  store: false;
};
