import { type Effort, EFFORTS } from "../protocol/responses/request.ts";

/** An upstream model, and what is known of it. */
export interface Model {
  /** The upstream's name for it. */
  slug: string;
  /** The efforts that it takes, from least to most. Empty if it does not reason; absent if that is unknown. */
  efforts?: readonly Effort[];
  /** The most tokens of input that it takes. */
  contextWindow?: number;
}

/** The first match counts. The last row lets families that are not out yet work without a release. */
const FAMILIES: [RegExp, Omit<Model, "slug">][] = [
  [/^(gpt-[34]|chatgpt-|gpt-.*-chat)/, { efforts: [] }],
  [/^(o\d|gpt-oss)/, { efforts: EFFORTS.slice(0, 3) }],
  [/^gpt-5(\.1)?(-|$)/, { efforts: EFFORTS.slice(0, 3), contextWindow: 272_000 }],
  [/^gpt-5\.[2-5](-|$)/, { efforts: EFFORTS.slice(0, 4), contextWindow: 272_000 }],
  [/^gpt-\d/, { efforts: EFFORTS, contextWindow: 272_000 }],
];

/** What a model's name alone tells of it. */
export function modelByName(slug: string): Model {
  return { slug, ...FAMILIES.find(([pattern]) => pattern.test(slug))?.[1] };
}
