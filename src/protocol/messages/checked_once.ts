import * as v from "valibot";
import { isLasting, markLasting, onceIfLasting } from "../../util/lasting.ts";

/** The same schema, but a lasting input is checked only once. The parts of its output are then lasting too. */
export function checkedOnce<Output>(
  schema: v.GenericSchema<unknown, Output>,
  partsOf: (output: Output) => object[],
): v.GenericSchema<unknown, Output> {
  const check = onceIfLasting((input: object) => {
    const result = v.safeParse(schema, input, { abortEarly: true });
    if (result.success) partsOf(result.output).forEach(markLasting);
    return result;
  });
  const known = v.pipe(v.unknown(), v.transform((input) => check(input as object).output as Output));
  return v.lazy((input) => isLasting(input) && check(input).success ? known : schema);
}
