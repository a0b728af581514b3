import * as v from "valibot";

type Option = v.VariantOptions<string>[number];

function byTag(option: Option, key: string): [unknown, v.GenericSchema][] {
  if (option.type === "variant") return option.options.flatMap((inner: Option) => byTag(inner, key));
  const tag = option.entries[key] as { literal?: unknown; options?: unknown[] };
  return (tag.options ?? [tag.literal]).map((value) => [value, option]);
}

/** As `v.variant`, but it looks the option up by its tag. `v.variant` tries each in turn, for every block. */
export function tagged<const Key extends string, const Options extends v.VariantOptions<Key>>(
  key: Key,
  options: Options,
): v.GenericSchema<unknown, v.InferOutput<Options[number]>> {
  const variant = v.variant(key, options);
  const table = new Map(byTag(variant, key));
  return v.lazy((input) => table.get((input as Record<string, unknown> | null)?.[key]) ?? variant) as v.GenericSchema<
    unknown,
    v.InferOutput<Options[number]>
  >;
}
