import { ProxyError } from "../protocol/proxy_error.ts";
import { isSpentQuota } from "../protocol/responses/upstream_error.ts";
import { threadKey } from "../translate/request/conversation.ts";
import { RecentMap } from "../util/recent_map.ts";
import { failedReply, type Outcome, type Relay, type Reply, type Target, type Turn } from "./backend.ts";

/** How long a spent upstream is left alone if it names no reset. */
const UNKNOWN_RESET_S = 300;
/** Clients do not wait out a longer rate limit, so it is as good as a spent quota. */
const LONGEST_WAIT_S = 60;
/** How long after a reply its conversation counts as cached there. */
const WARM_MS = 10 * 60_000;
const REMEMBERED = 10_000;

/** A target that gave no reply. One that was never sent the request has no outcome. */
interface Failure {
  target: Target;
  error: ProxyError;
  outcome?: Promise<Outcome>;
}

/** For how many seconds this error says that its upstream has nothing more to give. */
function secondsSpent(error: ProxyError): number | undefined {
  const wait = Number(error.headers["retry-after"]);
  if (isSpentQuota(error)) return wait || UNKNOWN_RESET_S;
  return error.status === 429 && wait > LONGEST_WAIT_S ? wait : undefined;
}

/** A spent quota, an overload or an outage. Behind the first choice, also an upstream that is not set up right. */
function isReasonToMoveOn(error: ProxyError, isFirstChoice: boolean): boolean {
  if (secondsSpent(error) || (error.status >= 500 && error.code !== "internal")) return true;
  return !isFirstChoice && [401, 403, 404, 429].includes(error.status);
}

function toPassedOver({ target, error }: Failure): Outcome["passedOver"][number] {
  return { upstream: target.backend.name, error: error.code };
}

/** Goes down a rule's list of upstreams. What it remembers only saves calls and cache misses. */
export class Fallback {
  #spent = new RecentMap<{ until: number; error: ProxyError }>(REMEMBERED);
  /** The place in its list at which each conversation was last answered, if that was not the first. */
  #warm = new RecentMap<{ place: number; until: number }>(REMEMBERED);

  /** The target that would be tried first. */
  choose(turn: Turn, targets: Target[]): Target {
    if (targets.length === 1) return targets[0];
    return this.#inOrder(threadKey(turn), targets).find((target) => !this.#spentError(turn, target)) ?? targets[0];
  }

  async reply(turn: Turn, targets: Target[], signal: AbortSignal): Promise<Reply | Relay> {
    const key = threadKey(turn);
    const failures: Failure[] = [];
    for (const target of this.#inOrder(key, targets)) {
      const place = targets.indexOf(target);
      const tried = await this.#try(turn, target, place === 0, signal);
      if ("target" in tried) {
        failures.push(tried);
        continue;
      }
      const passedOver = targets.flatMap((other, n) => {
        const failure = failures.find(({ target }) => target === other);
        if (failure) return toPassedOver(failure);
        if (n >= place) return [];
        return { upstream: other.backend.name, error: this.#spentError(turn, other)?.code ?? "cache_is_elsewhere" };
      });
      return { ...tried, outcome: this.#noting(tried.outcome, passedOver, key, place) };
    }
    return this.#failAsFirst(failures, targets[0]);
  }

  /** The list's order, but with the upstream first that has the conversation in its cache. */
  #inOrder(key: string, targets: Target[]): Target[] {
    const { place = 0, until = 0 } = this.#warm.get(key) ?? {};
    return place > 0 && Date.now() < until ? [targets[place], ...targets.toSpliced(place, 1)] : targets;
  }

  #spentError(turn: Turn, target: Target): ProxyError | undefined {
    const spent = this.#spent.get(target.backend.quotaKey(turn, target));
    return spent && Date.now() < spent.until ? spent.error : undefined;
  }

  async #try(
    turn: Turn,
    target: Target,
    isFirstChoice: boolean,
    signal: AbortSignal,
  ): Promise<Reply | Relay | Failure> {
    const known = this.#spentError(turn, target);
    if (known) return { target, error: known };
    let reply: Reply | Relay;
    try {
      reply = await target.backend.reply(turn, { ...target, hasFallback: true }, signal);
    } catch (error) {
      // A request that only another kind of upstream can take is not a bad one.
      if (isFirstChoice || signal.aborted || !(error instanceof ProxyError)) throw error;
      return { target, error };
    }
    const { refusal: error, outcome } = reply;
    if (!error || signal.aborted || !isReasonToMoveOn(error, isFirstChoice)) return reply;
    const seconds = secondsSpent(error);
    if (seconds) this.#spent.set(target.backend.quotaKey(turn, target), { until: Date.now() + seconds * 1000, error });
    return { target, error, outcome };
  }

  /** The record must be made before the client gets the last events, so this adds no turn of the event loop. */
  #noting(outcome: Promise<Outcome>, passedOver: Outcome["passedOver"], key: string, place: number): Promise<Outcome> {
    outcome.then((ended) => {
      ended.passedOver = passedOver;
      if (!ended.error) this.#warm.set(key, { place, until: Date.now() + WARM_MS });
    });
    return outcome;
  }

  async #failAsFirst(failures: Failure[], first: Target): Promise<Reply> {
    const { error } = failures.find(({ target }) => target === first)!;
    const sent = failures.find(({ outcome }) => outcome);
    if (!sent) throw error;
    const passedOver = failures.filter((failure) => failure !== sent).map(toPassedOver);
    return failedReply(error, Promise.resolve({ ...await sent.outcome!, error, passedOver }));
  }
}
