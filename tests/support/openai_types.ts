import type { ResponseCreateParamsStreaming } from "openai/resources/responses/responses";
import type { InputItem, ResponsesRequest } from "../../mod.ts";
import { createSandbox, denoTool } from "./sandbox.ts";
import type { Json } from "./script.ts";

/** A reasoning item lacks its id only if the upstream gave it none. */
type WithIds<Item> = Item extends { type: "reasoning" } ? Item & { id: string } : Item;

/** Compiles only while every body that the translator can make fits OpenAI's type. */
export function everyBodyFits(
  body: Omit<ResponsesRequest, "input"> & { input: WithIds<InputItem>[] },
): ResponseCreateParamsStreaming {
  return body;
}

/** Has the compiler check real bodies against OpenAI's type, which also finds fields that it does not have. */
export async function assertFitOpenAiTypes(bodies: Json[]): Promise<void> {
  await using sandbox = createSandbox();
  const source = sandbox.write(
    "bodies.ts",
    `import type { ResponseCreateParamsStreaming as Body } from "openai/resources/responses/responses";
    export const bodies: Body[] = ${JSON.stringify(bodies, null, 1)};`,
  );
  denoTool("check", "--config=deno.json", source);
}
