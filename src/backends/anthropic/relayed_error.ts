import { valueAt } from "../../protocol/messages/unchecked.ts";
import { ProxyError, statusOfErrorType } from "../../protocol/proxy_error.ts";
import { tryParseJson } from "../../util/json.ts";

/** A reply of Anthropic's, as it goes to the client. */
export interface Verbatim {
  status: number;
  headers: Record<string, string>;
  body: string;
}

/** Anthropic tells of these with a 400. */
const NO_MONEY = /credit balance is too low|reached your specified (workspace )?API usage limits/i;

/** An error of Anthropic's. Claude Code mends a request by such an error's wording, so the client gets it unchanged. */
export class RelayedError extends ProxyError {
  #verbatim: Verbatim;
  #error: unknown;

  /** `data` is the error's JSON, which in a stream is only a part of the body. */
  constructor(verbatim: Verbatim, data = verbatim.body) {
    const error = valueAt(tryParseJson(data), "error");
    const [type, message] = [valueAt(error, "type"), String(valueAt(error, "message"))];
    const status = verbatim.status >= 400 ? verbatim.status : statusOfErrorType(type);
    const { "retry-after": wait, "anthropic-ratelimit-unified-status": plan } = verbatim.headers;
    const reset = Math.ceil(Number(verbatim.headers["anthropic-ratelimit-unified-reset"]) - Date.now() / 1000);
    const isPlanSpent = status === 429 && plan === "rejected";
    const code = isPlanSpent
      ? "usage_limit_reached"
      : status === 402 || NO_MONEY.test(message)
      ? "credit_balance_exhausted"
      : typeof type === "string" && /^\w{1,64}$/.test(type)
      ? type
      : undefined;
    // The message is for the log, where the upstream's own words could bring in a prompt.
    super(status, `The upstream failed (HTTP ${verbatim.status}${code ? `, ${code}` : ""}).`, {
      code,
      headers: { "retry-after": isPlanSpent && reset > 0 ? String(reset) : wait },
    });
    this.#verbatim = verbatim;
    this.#error = error;
  }

  override toJSON(): ReturnType<ProxyError["toJSON"]> {
    return { ...super.toJSON(), ...this.#error as object };
  }

  override toResponse(): Response {
    return new Response(this.#verbatim.body, this.#verbatim);
  }
}
