import * as v from "valibot";
import { NO_RETRY, OVERLOADED, ProxyError } from "../proxy_error.ts";
import { isObject, type JsonObject, tryParseJson } from "../../util/json.ts";
import { maybeNumber } from "./lenient.ts";

const text = v.fallback(v.string(), "");
const details = v.object({
  type: text,
  code: text,
  message: text,
  param: text,
  resets_at: maybeNumber,
  resets_in_seconds: maybeNumber,
});
type Details = v.InferOutput<typeof details>;

/** Far more than a client is shown, so that no secret is cut in two before it has been taken out. */
const LONGEST_MESSAGE = 32_768;

const MOST_WRAPPINGS = 4;

const OVERFLOW = /exceeds the (available )?context|maximum context length|context (length|window) exceeded/i;
const SPENT =
  /usage_limit_(reached|exceeded)|usage_not_included|insufficient_quota|billing_hard_limit|credit_balance|spend_limit/;
const UNUSABLE_REASONING = /encrypted content|of type 'reasoning' was provided without/i;

/** The code of a failure that a second try without reasoning items can mend. */
export const BAD_REASONING = "invalid_encrypted_content";

/** The status that a code stands for, whatever status it came with. The first match counts. */
const STATUS_BY_CODE: [RegExp, number][] = [
  [/rate_limit|slow_down/, 429],
  [/overloaded|_unavailable/, OVERLOADED],
  [/policy|invalid_prompt|content_filter/, 400],
];

/** The status that a code suggests for an error inside a 200. */
const LIKELY_STATUS: [RegExp, number][] = [
  [/invalid_api_key|authentication|token_expired|invalid_user/, 401],
  [/not_eligible|not_authorized|permission/, 403],
  [/model_not_found/, 404],
  [/invalid|unsupported|image|residency/, 400],
];

const ADVICE: Record<number, string> = {
  403: "Check that this account may use the model, and that no gateway blocks the proxy.",
  404: "Check the model's name and the upstream URL.",
  413: "Send less, for instance fewer images.",
  429: "Wait a moment, and try again.",
};

/** The error that a gateway has wrapped in its own: in a member, or as JSON in a text. */
function wrappedIn(error: JsonObject): unknown {
  const text = isObject(error.metadata) && error.metadata.raw || error.message;
  const parsed = typeof text === "string"
    ? tryParseJson(text.slice(text.indexOf("{"), text.lastIndexOf("}") + 1))
    : text;
  return error.innererror ?? error.inner_error ?? error.error ?? parsed ?? (text === error.message ? undefined : text);
}

/** Errors come as `{error: {…}}`, `{error: "…"}`, `{detail}`, a list, or flat. The innermost one knows best. */
function toDetails(body: unknown, depth = 0): Details {
  const [error] = [isObject(body) ? body.error ?? body.detail ?? body.errors ?? body : body].flat();
  if (!isObject(error)) return v.parse(details, { message: (isObject(body) && body.message) || error });
  const outer = v.parse(details, { ...error, message: error.message ?? error.msg });
  const wrapped = depth < MOST_WRAPPINGS && wrappedIn(error);
  if (!wrapped) return outer;
  const inner = toDetails(wrapped, depth + 1);
  const message = outer.message.includes("{")
    ? inner.message
    : [outer.message, inner.message].filter(Boolean).join(": ");
  const known = Object.entries({ ...inner, message }).filter(([, value]) => value);
  return { ...outer, ...Object.fromEntries(known) };
}

/** Seconds until a retry can succeed, from wherever the upstream says it. */
function secondsToWait({ resets_at, resets_in_seconds, message }: Details, headers?: Headers): number | undefined {
  const header = headers?.get("retry-after") || "none";
  const phrase = message.match(/try again in (?:(\d+)m(?!s))?(\d+(?:\.\d+)?) ?(ms|s)/i);
  const wait = [
    resets_in_seconds,
    resets_at && resets_at - Date.now() / 1000,
    Number(header),
    (Date.parse(header) - Date.now()) / 1000,
    parseFloat(headers?.get("retry-after-ms") ?? "") / 1000,
    phrase && Number(phrase[1] ?? 0) * 60 + Number(phrase[2]) / (phrase[3] === "ms" ? 1000 : 1),
  ].find((value) => typeof value === "number" && Math.abs(value) < 1e10);
  return typeof wait === "number" ? Math.max(1, Math.ceil(wait)) : undefined;
}

function describeReset(wait: number): string {
  const minutes = Math.ceil(wait / 60);
  const span = minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  const time = new Date(Date.now() + wait * 1000).toISOString().slice(0, 16).replace("T", " ");
  return `It resets in ${span}, at ${time} UTC.`;
}

function toStatus(kind: string, status: number | undefined): number {
  const byCode = (table: [RegExp, number][]): number | undefined => table.find(([code]) => code.test(kind))?.[1];
  const found = byCode(STATUS_BY_CODE) ?? status ?? byCode(LIKELY_STATUS) ?? 502;
  return found > 599 ? 502 : { 408: 504, 422: 400, 503: OVERLOADED }[found] ?? found;
}

/** Whether an error says that there is no quota or credit left. */
export function isSpentQuota({ code }: ProxyError): boolean {
  return SPENT.test(code);
}

/** An upstream's error, from an HTTP failure or from inside a 200, as the error that Anthropic's clients act on. */
export function fromUpstreamError(body: unknown, http?: { status: number; headers: Headers }): ProxyError {
  const error = toDetails(body);
  const kind = `${error.code} ${error.type}`;
  const code = [error.code, error.type].find((name) => /^[\w.]{1,64}$/.test(name) && name !== "error");
  const said = (error.message.slice(0, LONGEST_MESSAGE).trim() || "no reason given").replace(/(?<![.!?])$/, ".");
  const wait = secondsToWait(error, http?.headers);
  const headers: Record<string, string> = wait ? { "retry-after": String(wait) } : {};

  // Claude Code compacts the conversation when it sees these opening words.
  if (/context_length_exceeded|max_prompt_tokens_exceeded/.test(kind) || OVERFLOW.test(said)) {
    return new ProxyError(400, `prompt is too long: ${said}`, { code: "context_length_exceeded" });
  }
  if (SPENT.test(kind)) {
    const page = kind.includes("usage") ? "chatgpt.com/settings/usage" : "platform.openai.com/settings";
    const next = wait ? describeReset(wait) : `See your limits at https://${page}.`;
    const message = `The upstream's quota is spent: ${said} ${next}`;
    const cause = SPENT.test(code ?? "") ? code : kind.match(SPENT)![0];
    return new ProxyError(429, message, { code: cause, headers: { ...headers, ...NO_RETRY } });
  }

  const [, limit, requested] = said.match(/\bLimit:? (\d+), Requested:? (\d+)/) ?? [];
  if (Number(requested) > Number(limit)) {
    const message = `This one request is larger than the upstream's rate limit, so waiting does not help: ${said} ` +
      "Send less, as with /clear or fewer tools, use another model, or have the limit raised.";
    return new ProxyError(429, message, { code: "request_over_rate_limit", headers: NO_RETRY });
  }

  const status = toStatus(kind, http?.status);
  if (status === 429) headers["retry-after"] ??= "5";
  const source = [http && `HTTP ${http.status}`, code].filter(Boolean).join(", ");
  const advice = status >= 500 ? "Try again shortly." : ADVICE[status] ?? "";
  const message = `The upstream failed${source && ` (${source})`}: ${said} ${advice}`.trim();
  const isBadReasoning = status === 400 && UNUSABLE_REASONING.test(said);
  return new ProxyError(status, message, {
    code: isBadReasoning ? BAD_REASONING : code,
    headers,
    param: error.param || undefined,
  });
}
