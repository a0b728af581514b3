/**
 * Serves Anthropic's Messages API on top of OpenAI's Responses API, so that Claude Code and the Anthropic SDKs run on
 * Codex models, with exact thinking-token counts.
 *
 * {@linkcode createHandler} is the whole proxy. For a server of your own there are its parts:
 * {@linkcode toResponsesRequest}, {@linkcode MessagesStream}, {@linkcode foldMessage} and {@linkcode toClaudeUsage}.
 *
 * @module
 */

export { createHandler, type HandlerOptions } from "./src/handler.ts";
export { toResponsesRequest, type TranslateOptions, type Translation } from "./src/request/translate.ts";
export { foldMessage } from "./src/response/fold.ts";
export { MessagesStream, type StreamObserver } from "./src/response/stream.ts";
export { toClaudeUsage, type TokenCounts } from "./src/usage.ts";
export { ProxyError, type ProxyErrorOptions } from "./src/wire/error.ts";

export type { AccessOptions } from "./src/access.ts";
export type { UsageRecord } from "./src/record.ts";
export type { RouteName } from "./src/routes.ts";
export type { Credentials, CredentialsProvider, UpstreamOptions } from "./src/upstream/options.ts";
export type { Quota, QuotaWindow } from "./src/upstream/quota.ts";
export type * from "./src/wire/messages_reply.ts";
export type * from "./src/wire/reply_context.ts";
export type * from "./src/wire/responses_request.ts";
