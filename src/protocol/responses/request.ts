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
  | { type: "message"; role: "assistant"; content: string; phase: "commentary" | "final_answer" }
  | { type: "reasoning"; id?: string; summary: { type: "summary_text"; text: string }[]; encrypted_content: string }
  | { type: "function_call"; call_id: string; name: string; namespace?: string; arguments: string }
  | { type: "function_call_output"; call_id: string; output: string | InputPart[] };

/** A tool that the client runs. */
export type FunctionTool = {
  type: "function";
  name: string;
  description?: string;
  parameters: Record<string, unknown>;
  strict: boolean;
};

/** The search that the upstream runs. */
export type WebSearchTool = {
  type: "web_search";
  filters?: { allowed_domains?: string[]; blocked_domains?: string[] };
  user_location?: { type: "approximate" } & { [K in "city" | "region" | "country" | "timezone"]?: string | null };
};

/** An entry of `tools`. */
export type Tool =
  | FunctionTool
  | WebSearchTool
  | { type: "namespace"; name: string; description: string; tools: FunctionTool[] };

/** The body of `POST /responses`. Members that are `undefined` are not sent. */
export type ResponsesRequest = {
  model: string;
  instructions: string;
  input: InputItem[];
  tools?: Tool[];
  tool_choice?: "auto" | "required" | "none" | { type: "function"; name: string };
  parallel_tool_calls?: boolean;
  reasoning?: { effort: Effort; summary?: "auto" };
  include?: ("reasoning.encrypted_content" | "web_search_call.action.sources")[];
  text?: { format: { type: "json_schema"; name: string; schema: Record<string, unknown>; strict: boolean } };
  max_output_tokens?: number;
  temperature?: number;
  top_p?: number;
  service_tier?: "priority";
  prompt_cache_key: string;
  stream: true;
  store: false;
};
