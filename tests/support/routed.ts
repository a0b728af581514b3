import { createHandler, type HandlerOptions, type Rule, type UsageRecord } from "../../mod.ts";
import { startAnthropic } from "./anthropic.ts";
import { CLIENT_KEY, clientOf } from "./proxy.ts";
import { hello, type Responder, serveLocally, startUpstream } from "./upstream.ts";

export const KEYS = { plan: "made-up-plan-token", local: "made-up-local-key", claude: "made-up-claude-key" };

export const RULES: Rule[] = [
  { match: "claude-opus-*", use: ["claude", "plan/gpt-6.2-sol"] },
  { match: "*", use: ["plan", "local/qwen3"] },
];

export interface Scripts {
  plan?: Responder;
  local?: Responder;
  claude?: Parameters<typeof startAnthropic>[0];
}

/** A plan, a local server and Anthropic, all scripted. */
export function startThree({ plan = hello, local = hello, claude }: Scripts = {}) {
  const stack = new AsyncDisposableStack();
  const models = [{ slug: "gpt-6.2-sol", context_window: 500_000 }, { slug: "gpt-6-luna", context_window: 272_000 }];
  return {
    plan: stack.use(startUpstream(plan, { route: "codex", other: () => Response.json({ models }) })),
    local: stack.use(startUpstream(local, { other: () => Response.json({ data: [{ id: "qwen3" }] }) })),
    claude: stack.use(startAnthropic(claude)),
    stack,
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}

/** The handler before those three. With `passesOn`, the client's own credentials go to Anthropic. */
export function startRouted(
  scripts: Scripts = {},
  { passesOn, ...options }: Partial<HandlerOptions> & { passesOn?: boolean } = {},
) {
  const three = startThree(scripts);
  const records: UsageRecord[] = [];
  const server = three.stack.use(serveLocally(createHandler({
    upstreams: {
      plan: {
        route: "codex",
        baseUrl: three.plan.url,
        credentials: () => ({ token: KEYS.plan, accountId: "account" }),
      },
      local: { baseUrl: three.local.url, apiKey: KEYS.local },
      claude: { route: "anthropic", baseUrl: `${three.claude.url}/v1/`, apiKey: passesOn ? undefined : KEYS.claude },
    },
    rules: RULES,
    clientKeys: [CLIENT_KEY],
    onUsage: (record) => records.push(record),
    ...options,
  })));
  const calls = () => [three.claude, three.plan, three.local].map(({ requests }) => requests.length);
  return { ...three, ...clientOf(server.url), records, calls };
}
