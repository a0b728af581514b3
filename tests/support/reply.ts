import { use } from "./translate.ts";

/** The fields of a reply's usage that are there only because the SDK's types require them. */
export const NO_VALUE = {
  cache_creation: null,
  server_tool_use: null,
  fallback_credit: null,
  inference_geo: null,
  iterations: null,
  service_tier: null,
  speed: null,
};

/** A call as a reply has it. */
export const used = (...args: Parameters<typeof use>) => ({ ...use(...args), caller: { type: "direct" } });
