import { valueAt } from "../protocol/messages/unchecked.ts";
import { type Effort, EFFORTS } from "../protocol/responses/request.ts";
import type { JsonObject } from "../util/json.ts";
import { listOf, oneOf, type Reader, table, text, trueOrFalse } from "../util/values.ts";

/** Sends some model names to some upstreams. Of a list of rules, the first that matches counts. */
export interface Rule {
  /** The model names that it is for. A `*` stands for any text, and letter case does not count. */
  match: string;
  /** `upstream` or `upstream/model`, in order of preference. */
  use: string[];
  /** The effort, whatever the client asks for. */
  effort?: Effort;
  /** Whether to use the fast tier, whatever the client asks for. */
  fast?: boolean;
}

/** An entry of a rule's `use`. Without a model, the upstream gets the name that the client asked for. */
export function splitUse(use: string): { upstream: string; model?: string } {
  const [upstream, ...model] = use.split("/");
  return { upstream: upstream.trim(), model: model.join("/").trim() || undefined };
}

/** The pieces are looked for in turn, as a pattern with many stars would take a regular expression very long. */
export function matches({ match }: Rule, model: string): boolean {
  const [name, pieces] = [model.toLowerCase(), match.toLowerCase().split("*")];
  if (pieces.length === 1) return name === pieces[0];
  let from = pieces[0].length;
  for (const piece of pieces.slice(1, -1)) {
    const at = name.indexOf(piece, from);
    if (at === -1) return false;
    from = at + piece.length;
  }
  return name.startsWith(pieces[0]) && name.slice(from).endsWith(pieces.at(-1)!);
}

/** A request's JSON with the effort and the speed that a rule fixes. A system message may state an effort too. */
export function withRule(request: JsonObject, { effort, fast }: Pick<Rule, "effort" | "fast">): JsonObject {
  const fixed = fast === undefined ? request : { ...request, speed: fast ? "fast" : undefined };
  if (!effort) return fixed;
  const withEffort = (holder: JsonObject): JsonObject => ({
    ...holder,
    output_config: { ...holder.output_config as object, effort },
  });
  const statesEffort = (message: unknown): message is JsonObject =>
    valueAt(message, "output_config", "effort") !== undefined;
  const { messages } = request;
  return withEffort({
    ...fixed,
    messages: Array.isArray(messages) ? messages.map((each) => statesEffort(each) ? withEffort(each) : each) : messages,
  });
}

function usesAmong(upstreams: string[]): Reader<string[]> {
  const readUse: Reader<string> = (value, name) => {
    const { upstream, model } = splitUse(text(value, name));
    return oneOf(upstreams)(upstream, `The upstream in ${name}`) + (model ? `/${model}` : "");
  };
  return (value, name) => {
    const uses = listOf(readUse)(value, name);
    if (uses.length === 0) throw new TypeError(`${name} must name an upstream.`);
    return uses;
  };
}

/** Checks the rules for these upstreams. One upstream needs none, and then gets every model name. */
export function readRules(given: unknown, upstreams: string[]): Rule[] {
  const odd = upstreams.find((name) => !/^[\w-]{1,32}$/.test(name));
  if (odd !== undefined) {
    throw new TypeError(`The upstream "${odd}" needs a name of up to 32 letters, digits and dashes.`);
  }
  if (upstreams.length === 0) throw new TypeError("There are rules, but no upstreams for them to use.");
  const fields = { match: text, use: usesAmong(upstreams), effort: oneOf(EFFORTS), fast: trueOrFalse };
  const rules = listOf(table(fields, ["match", "use"]))(given ?? [], "rules");
  if (rules.length === 0 && upstreams.length > 1) {
    throw new TypeError('With several upstreams, rules must say which to use, as in match = "*", use = ["name"].');
  }
  rules.forEach(({ match }, n) => {
    const earlier = rules.slice(0, n).findIndex((rule) => matches(rule, match));
    if (earlier !== -1) throw new TypeError(`rules[${n + 1}] can never count, as rules[${earlier + 1}] matches first.`);
  });
  return rules.length > 0 ? rules : [{ match: "*", use: upstreams }];
}
