/**
 * Serves Anthropic's Messages API on top of OpenAI's Responses API, so that Claude Code and the Anthropic SDKs run on
 * Codex models, with exact thinking-token counts.
 *
 * {@linkcode createHandler} is the whole proxy. For a server of your own there are its parts:
 * {@linkcode toResponsesRequest}, {@linkcode MessagesStream}, {@linkcode foldMessage} and {@linkcode toClaudeUsage}.
 *
 * @module
 */

export { createHandler, type HandlerOptions } from "./src/server/handler.ts";
export {
  toResponsesRequest,
  type TranslateOptions,
  type Translation,
} from "./src/translate/request/to_responses_request.ts";
export { foldMessage } from "./src/translate/response/fold.ts";
export { MessagesStream, type StreamObserver } from "./src/translate/response/messages_stream.ts";
export { toClaudeUsage, type TokenCounts } from "./src/translate/usage.ts";
export { ProxyError, type ProxyErrorOptions } from "./src/protocol/proxy_error.ts";

export type { AccessOptions } from "./src/server/access.ts";
export type { UsageRecord } from "./src/server/usage_record.ts";
export type { Purpose, RequestTraits } from "./src/server/request_traits.ts";
export type { Fingerprint } from "./src/server/fingerprint.ts";
export type { RouteName } from "./src/models/routes.ts";
export type { AnthropicOptions } from "./src/backends/anthropic/anthropic_backend.ts";
export type { RoutingOptions } from "./src/backends/router.ts";
export type { Rule } from "./src/backends/rules.ts";
export type { ChosenModels } from "./src/models/catalogue.ts";
export type {
  Credentials,
  CredentialsProvider,
  ServerOptions,
  TransportChoice,
  UpstreamOptions,
} from "./src/transport/upstream.ts";
export type { Quota, QuotaWindow } from "./src/transport/quota.ts";
export type * from "./src/protocol/messages/reply.ts";
export type * from "./src/translate/reply_context.ts";
export type * from "./src/protocol/responses/request.ts";
export type { Original, SettingsChange, SignatureNotes } from "./src/translate/signature_notes.ts";
export type { TurnFacts } from "./src/backends/backend.ts";
