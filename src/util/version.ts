import config from "../../deno.json" with { type: "json" };

export const NAME = "thinkthrough";
export const VERSION: string = config.version;
