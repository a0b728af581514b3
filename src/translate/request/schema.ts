import { isObject, type JsonObject } from "../../util/json.ts";

/** Keywords whose value is a schema or a list of schemas. */
const HOLD_SCHEMAS = [
  "items",
  "prefixItems",
  "additionalItems",
  "unevaluatedItems",
  "contains",
  "additionalProperties",
  "unevaluatedProperties",
  "propertyNames",
  "contentSchema",
  "anyOf",
  "oneOf",
  "allOf",
  "not",
  "if",
  "then",
  "else",
];

/** Keywords whose value maps names, which may look like keywords, to schemas. */
const MAP_TO_SCHEMAS = ["properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"];

const SHAPES = new Map<string, "schemas" | "map">([
  ...HOLD_SCHEMAS.map((keyword) => [keyword, "schemas"] as const),
  ...MAP_TO_SCHEMAS.map((keyword) => [keyword, "map"] as const),
]);

/** A copy of the schema with `change` applied to each direct subschema. Data, such as `default`, is left alone. */
function mapSubschemas(schema: JsonObject, change: (subschema: JsonObject) => JsonObject): JsonObject {
  const one = (value: unknown): unknown => isObject(value) ? change(value) : value;
  const copy = { ...schema };
  for (const keyword in schema) {
    const value = schema[keyword];
    const shape = SHAPES.get(keyword);
    if (shape === "schemas") copy[keyword] = Array.isArray(value) ? value.map(one) : one(value);
    if (shape === "map" && isObject(value)) {
      copy[keyword] = Object.fromEntries(Object.entries(value).map(([name, member]) => [name, one(member)]));
    }
  }
  return copy;
}

function allows({ type }: JsonObject, wanted: string): boolean {
  return type === wanted || (Array.isArray(type) && type.includes(wanted));
}

/** Groups but `(?:`, escapes but the common ones, possessive repeats, and classes that are empty or nested. */
const NOT_IN_EVERY_DIALECT = /\(\?[^:]|\\[^dDsSwWbtnr\W]|[*+?}]\+|\[\^?\]|\[[^\]]*\[/;

function isPlain(pattern: unknown): boolean {
  // An escaped sign is the same in every dialect, and means nothing to the rest of the test.
  return typeof pattern !== "string" || !NOT_IN_EVERY_DIALECT.test(pattern.slice(0, 4096).replace(/\\\W/g, "_"));
}

/** The upstream compiles a `pattern`, and refuses the request if it cannot. The model still reads a description. */
function describePattern(schema: JsonObject): void {
  const sentence = `It must match the regular expression ${schema.pattern}`;
  schema.description = schema.description ? `${schema.description}\n${sentence}` : sentence;
  delete schema.pattern;
}

/** A schema whose patterns are descriptions: all of them, or with `keepsPlain` those that are not plain. */
export function withoutPatterns(schema: JsonObject, keepsPlain = false): JsonObject {
  const copy = mapSubschemas(schema, (subschema) => withoutPatterns(subschema, keepsPlain));
  if (typeof schema.pattern === "string" && !(keepsPlain && isPlain(schema.pattern))) describePattern(copy);
  return copy;
}

/** Mends what is valid JSON Schema but a 400 upstream. */
export function repairSchema(schema: JsonObject): JsonObject {
  const repaired = mapSubschemas(schema, repairSchema);
  if (allows(schema, "object")) repaired.properties ??= {};
  if (allows(schema, "array")) repaired.items ??= {};
  if (!isPlain(schema.pattern)) describePattern(repaired);
  if ("$schema" in schema) delete repaired.$schema;
  return repaired;
}

const STRICT_KEYWORDS = new Set([
  ...["type", "title", "description", "enum", "const", "anyOf", "$ref", "$defs", "definitions"],
  ...["properties", "required", "additionalProperties", "items", "minItems", "maxItems", "pattern", "format"],
  ...["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"],
]);

const STRICT_FORMATS = /^(date-time|time|date|duration|email|hostname|ipv4|ipv6|uuid)$/;

function isClosed({ properties, required = [], additionalProperties }: JsonObject): boolean {
  if (additionalProperties !== false || !isObject(properties) || !Array.isArray(required)) return false;
  return new Set(required).symmetricDifference(new Set(Object.keys(properties))).size === 0;
}

function isStrictThroughout(schema: JsonObject): boolean {
  const keywords = Object.keys(schema);
  let strict = keywords.every((keyword) => STRICT_KEYWORDS.has(keyword)) &&
    ("$ref" in schema ? keywords.length === 1 : "type" in schema || "anyOf" in schema) &&
    (!("format" in schema) || (typeof schema.format === "string" && STRICT_FORMATS.test(schema.format))) &&
    (!allows(schema, "object") || isClosed(schema));
  mapSubschemas(schema, (subschema) => {
    strict &&= isStrictThroughout(subschema);
    return subschema;
  });
  return strict;
}

/** Whether the upstream's strict mode takes this repaired schema: closed objects, nothing optional, known keywords. */
export function qualifiesAsStrict(schema: JsonObject): boolean {
  return schema.type === "object" && !("anyOf" in schema) && isStrictThroughout(schema);
}
