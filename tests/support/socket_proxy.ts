import { proxyBefore, type ProxySetup, THINK } from "./proxy.ts";
import { call, type Json, reasoning } from "./script.ts";
import { type SocketSetup, startSocketUpstream } from "./socket_upstream.ts";
import { assistant, result, say, user } from "./translate.ts";
import type { Responder } from "./upstream.ts";

export const READ = { name: "Read", input_schema: { type: "object", properties: { path: { type: "string" } } } };
export const AGENT = { ...THINK, model: "gpt-6.2-sol", system: "You are an agent.", tools: [READ] };

export const reads: Responder = () => ({ items: [reasoning("Hm", crypto.randomUUID()), call("Read", { path: "a" })] });

/** The handler on the `codex` route, before an upstream that has WebSocket. */
export async function startSocketProxy(respond = reads, setup: SocketSetup & ProxySetup = {}) {
  const stack = new AsyncDisposableStack();
  const upstream = stack.use(await startSocketUpstream(respond, { route: "codex", ...setup }));
  const proxy = stack.use(proxyBefore(upstream.url, { route: "codex", ...setup }));
  return { ...proxy, upstream, [Symbol.asyncDispose]: () => stack.disposeAsync() };
}

/** An agent's loop. Each step asks for a reply, and adds it and the results of its calls to the history. */
export function agent(opening = "Start", fields: Json = {}) {
  const messages: Json[] = [user(say(opening))];
  return {
    messages,
    async step(client: { ask(stream: boolean, fields: Json): Promise<Json> }, output = "x", stream = true) {
      const message = await client.ask(stream, { ...AGENT, ...fields, messages });
      const results = message.content.filter(({ type }: Json) => type === "tool_use").map(({ id }: Json) =>
        result(id, output)
      );
      messages.push(assistant(...message.content), user(...results.length > 0 ? results : [say("Next")]));
      return message;
    },
  };
}
