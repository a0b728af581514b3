import type { Catalogue, ChosenModels } from "../models/catalogue.ts";
import { ProxyError } from "../protocol/proxy_error.ts";
import type { UpstreamOptions } from "../transport/upstream.ts";
import { abortable } from "../util/abortable.ts";
import { isSame } from "../util/json.ts";
import { AnthropicBackend, type AnthropicOptions } from "./anthropic/anthropic_backend.ts";
import type { Backend, Relay, Reply, Target, Turn } from "./backend.ts";
import { Fallback } from "./fallback.ts";
import { ResponsesBackend } from "./responses_backend.ts";
import { RuledCatalogue } from "./ruled_catalogue.ts";
import { matches, readRules, type Rule, splitUse } from "./rules.ts";

/** Where requests go: to one upstream, or to several by rules. */
export interface RoutingOptions extends ChosenModels {
  /** The one upstream. */
  upstream?: UpstreamOptions | AnthropicOptions;
  /** Several upstreams, by names of your own, in place of `upstream`. */
  upstreams?: Record<string, UpstreamOptions | AnthropicOptions>;
  /** Which model names go to which of `upstreams`. */
  rules?: Rule[];
}

function namedUpstreams({ upstream, upstreams }: RoutingOptions): [string, UpstreamOptions | AnthropicOptions][] {
  if (upstream && !upstreams) return [[upstream.route?.trim().toLowerCase() ?? "api", upstream]];
  if (upstreams && !upstream) return Object.entries(upstreams);
  throw new TypeError("Give either upstream or upstreams.");
}

/** Sends each turn to the backend that the rules name for its model, or down their list. */
export class Router {
  readonly backends: ReadonlyMap<string, Backend>;
  readonly rules: Rule[];
  /** The model names that clients can use. */
  readonly catalogue: Catalogue;
  /** Whether some turns may be passed on as they are. */
  readonly relays: boolean;
  #fallback = new Fallback();
  #ruled: RuledCatalogue | undefined;

  constructor(options: RoutingOptions) {
    const upstreams = namedUpstreams(options);
    const names = upstreams.map(([name]) => name);
    // With several upstreams, a chosen model is a name for the rules, and not one that each of them has.
    const chosen = names.length === 1 ? options : {};
    this.backends = new Map(upstreams.map(([name, upstream]): [string, Backend] => {
      const place = { name, others: names.filter((other) => other !== name) };
      return [
        name,
        upstream.route === "anthropic"
          ? new AnthropicBackend(upstream, name)
          : new ResponsesBackend(upstream, chosen, place),
      ];
    }));
    this.rules = readRules(options.rules, names);
    this.relays = upstreams.some(([, { route }]) => route === "anthropic");
    const isPlain = !this.relays && isSame(this.rules, [{ match: "*", use: [names[0]] }]);
    this.#ruled = isPlain ? undefined : new RuledCatalogue(this, options);
    this.catalogue = this.#ruled ?? this.backends.get(names[0])!.catalogue;
  }

  /** The configured values that nobody else may see. */
  get secrets(): string[] {
    return [...this.backends.values()].flatMap(({ secrets }) => secrets);
  }

  /** Where a model name goes, in order of preference. There is nowhere if no rule matches it. */
  targetsOf(name: string): Target[] {
    const rule = this.rules.find((each) => matches(each, name));
    return rule?.use.map((use) => {
      const { upstream, model = name } = splitUse(use);
      return { backend: this.backends.get(upstream)!, model, effort: rule.effort, fast: rule.fast };
    }) ?? [];
  }

  /** As {@linkcode Backend.reply}. */
  async reply(turn: Turn, signal: AbortSignal): Promise<Reply | Relay> {
    const targets = await this.#route(turn, signal);
    return await (targets.length === 1
      ? targets[0].backend.reply(turn, targets[0], signal)
      : this.#fallback.reply(turn, targets, signal));
  }

  /** The count of the upstream that would answer. */
  async countTokens(turn: Turn, signal: AbortSignal): Promise<unknown> {
    const target = this.#fallback.choose(turn, await this.#route(turn, signal));
    return await target.backend.countTokens(turn, target, signal);
  }

  /** Connects to each rule's first upstream ahead of a Claude Code session, and says whether any socket opened. */
  async prepare(sessionId: string): Promise<boolean> {
    const preferred = new Set(this.rules.map(({ use }) => this.backends.get(splitUse(use[0]).upstream)!));
    return (await Promise.all([...preferred].map((backend) => backend.prepare?.(sessionId)))).includes(true);
  }

  close(): void {
    for (const backend of this.backends.values()) backend.close?.();
  }

  async #route({ model }: Turn, signal: AbortSignal): Promise<Target[]> {
    const targets = this.targetsOf(this.#ruled ? await abortable(this.#ruled.withoutAlias(model), signal) : model);
    if (targets.length > 0) return targets;
    const patterns = this.rules.map(({ match }) => match).join(", ");
    throw new ProxyError(404, `model: no rule matches this name. There are rules for ${patterns}.`, {
      code: "no_rule",
    });
  }
}
