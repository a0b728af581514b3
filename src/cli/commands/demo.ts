import { createHandler } from "../../server/handler.ts";
import { formatEvent } from "../../server/reply_format.ts";
import { Probe } from "../probe.ts";

const QUESTION = "What is 17 times 23?";

const SCRIPT = [
  { type: "response.reasoning_summary_text.delta", output_index: 0, delta: "17 × 20 is 340, and 17 × 3 is 51." },
  { type: "response.output_item.done", output_index: 0, item: { type: "reasoning", encrypted_content: "scripted" } },
  { type: "response.output_text.delta", output_index: 1, delta: "It is " },
  { type: "response.output_text.delta", output_index: 1, delta: "391." },
  {
    type: "response.completed",
    response: { usage: { input_tokens: 420, output_tokens: 518, output_tokens_details: { reasoning_tokens: 163 } } },
  },
];

/** Sends a request in each mode through the real handler, to a scripted upstream. */
export async function demo(): Promise<void> {
  const probe = new Probe(() => Promise.resolve(new Response(SCRIPT.map(formatEvent).join(""))));
  const handler = createHandler({ upstream: { fetch: probe.fetch }, clientKeys: "none" });
  console.log("The upstream in this demo is scripted: no account is used, and nothing leaves this machine.");
  console.log(`The proxy is the real one. It is asked: ${QUESTION}`);

  for (const stream of [true, false]) {
    const messages = [{ role: "user", content: QUESTION }];
    const body = { model: "gpt-5.5", max_tokens: 1024, thinking: { type: "adaptive" }, messages, stream };
    const { message, usage } = await probe.ask(handler, body);
    console.log(stream ? "\nStreaming" : "\nNon-streaming");
    for (const block of message.content) {
      if (block.type === "thinking") console.log(`  thinking        ${block.thinking}`);
      if (block.type === "text") console.log(`  text            ${block.text}`);
    }
    for (const line of usage) console.log(`  ${line}`);
  }
}
