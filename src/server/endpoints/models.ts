import { unescape } from "node:querystring";
import type { Catalogue, ListedModel } from "../../models/catalogue.ts";
import { badField, ProxyError } from "../../protocol/proxy_error.ts";
import type { Services } from "./endpoint.ts";

/** A model's id may hold slashes. */
export const MODEL_PATH: URLPattern = new URLPattern({ pathname: "/v1/models/:id(.+?){/}?" });

interface ModelInfo {
  id: string;
  [field: string]: unknown;
}

function toModelInfo(id: string, { slug, displayName, created = 0, contextWindow }: ListedModel): ModelInfo {
  return {
    type: "model",
    id,
    display_name: displayName ?? slug,
    created_at: new Date(created * 1000).toISOString(),
    max_input_tokens: contextWindow ?? null,
    max_tokens: null,
    capabilities: null,
    allowed_fallback_models: null,
    lifecycle: "active",
    line: null,
    deprecated_at: null,
    retires_at: null,
  };
}

/** Each model comes twice, because Claude Code's picker shows only ids that start with `claude`. */
async function allModels(catalogue: Catalogue): Promise<ModelInfo[]> {
  const models = await catalogue.list();
  const aliased = models.filter(({ slug }) => !slug.startsWith("claude-"));
  return [
    ...models.map((model) => toModelInfo(model.slug, model)),
    ...aliased.map((model) => toModelInfo(`claude-${model.slug}`, model)),
  ];
}

/** `GET /v1/models` */
export async function listModels(request: Request, { router: { catalogue } }: Services): Promise<unknown> {
  const query = new URL(request.url).searchParams;
  const limit = Number(query.get("limit") ?? 20);
  if (!Number.isInteger(limit) || limit < 1 || limit > 1000) throw badField("limit", "expected 1 to 1000");
  const models = await allModels(catalogue);
  const position = (cursor: string): number => {
    const index = models.findIndex(({ id }) => id === query.get(cursor));
    if (index === -1) throw badField(cursor, "names no model");
    return index;
  };

  const backwards = query.has("before_id");
  const range = models.slice(
    query.has("after_id") ? position("after_id") + 1 : 0,
    backwards ? position("before_id") : undefined,
  );
  const data = backwards ? range.slice(-limit) : range.slice(0, limit);
  return { data, has_more: range.length > limit, first_id: data[0]?.id ?? null, last_id: data.at(-1)?.id ?? null };
}

/** `GET /v1/models/{id}`. A Claude name is described as the model that it maps to. */
export async function getModel(request: Request, { router: { catalogue } }: Services): Promise<unknown> {
  const id = unescape(MODEL_PATH.exec(request.url)!.pathname.groups.id!);
  const listed = (await allModels(catalogue)).find((model) => model.id === id);
  if (listed) return listed;
  if (id.startsWith("claude-")) return toModelInfo(id, await catalogue.resolve(id));
  throw new ProxyError(404, "model: the upstream lists no such model. GET /v1/models shows those that it has.");
}
