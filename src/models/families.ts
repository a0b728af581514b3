import { type Effort, EFFORTS } from "../protocol/responses/request.ts";

/**
 * What a model offers for keeping a conversation append-only. docs/sessions.md says what each is used for.
 *
 * - `developer`: messages of that role, anywhere in the input.
 * - `additional_tools`, `tool_search`, `configuration_update`: input items of those types.
 * - `allowed_tools`: that `tool_choice`.
 * - `bound_reasoning`: reasoning is dropped unless all before it is unchanged, and `instructions` count for one turn.
 */
export type Feature =
  | "developer"
  | "additional_tools"
  | "tool_search"
  | "configuration_update"
  | "allowed_tools"
  | "bound_reasoning";

/** An upstream model, and what is known of it. */
export interface Model {
  /** The upstream's name for it. */
  slug: string;
  /** The efforts that it takes, from least to most. Empty if it does not reason; absent if that is unknown. */
  efforts?: readonly Effort[];
  /** The most tokens of input that it takes. */
  contextWindow?: number;
  features: readonly Feature[];
}

const UP_TO_HIGH = EFFORTS.slice(0, 3);
const UP_TO_XHIGH = EFFORTS.slice(0, 4);

const EARLY: Feature[] = ["developer"];
const LOADS_TOOLS: Feature[] = [...EARLY, "additional_tools", "tool_search", "allowed_tools"];
const TAKES_UPDATES: Feature[] = [...LOADS_TOOLS, "configuration_update"];
const BINDS_REASONING: Feature[] = [...LOADS_TOOLS, "bound_reasoning"];
const NEWEST: Feature[] = [...TAKES_UPDATES, "bound_reasoning"];

/** The first match counts. The last row lets families that are not out yet work without a release. */
const FAMILIES: [RegExp, Omit<Model, "slug">][] = [
  [/^(gpt-[34]|chatgpt-|gpt-.*-chat)/, { efforts: [], features: EARLY }],
  [/^gpt-oss/, { efforts: UP_TO_HIGH, features: [] }],
  [/^o\d/, { efforts: UP_TO_HIGH, features: EARLY }],
  [/^gpt-5(\.1)?(-|$)/, { efforts: UP_TO_HIGH, contextWindow: 272_000, features: EARLY }],
  [/^gpt-5\.[23](-|$)/, { efforts: UP_TO_XHIGH, contextWindow: 272_000, features: EARLY }],
  [/^gpt-5\.[45](-|$)/, { efforts: UP_TO_XHIGH, contextWindow: 272_000, features: LOADS_TOOLS }],
  [/^gpt-(5\.|6-(sol|luna)|6(\.1)?-.*pro)/, { efforts: EFFORTS, contextWindow: 272_000, features: LOADS_TOOLS }],
  [/^gpt-6\.1-(sol|terra)/, { efforts: EFFORTS, contextWindow: 500_000, features: TAKES_UPDATES }],
  [/^gpt-6(\.1)?(-|$)/, { efforts: EFFORTS, contextWindow: 272_000, features: TAKES_UPDATES }],
  [/^gpt-\d.*-pro(-|$)/, { efforts: EFFORTS, contextWindow: 272_000, features: BINDS_REASONING }],
  [/^gpt-6\.2-sol/, { efforts: EFFORTS, contextWindow: 500_000, features: NEWEST }],
  [/^gpt-\d/, { efforts: EFFORTS, contextWindow: 272_000, features: NEWEST }],
];

/**
 * What a model's name alone tells of it. `isAtOpenAi` says that the server is OpenAI's own, where a name of no known
 * family is a new model. Anywhere else, it is one whose chat template may take very little.
 */
export function modelByName(slug: string, isAtOpenAi: boolean): Model {
  const name = slug.replace(/^(openai\/|ft:)/, "");
  const family = FAMILIES.find(([pattern]) => pattern.test(name))?.[1];
  return { slug, ...family ?? { features: isAtOpenAi ? BINDS_REASONING : [] } };
}
