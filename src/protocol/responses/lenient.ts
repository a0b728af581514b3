import * as v from "valibot";

/** A count or a time in seconds that an upstream may give. One that is missing or makes no sense is `undefined`. */
export const maybeNumber = v.fallback(v.optional(v.pipe(v.number(), v.minValue(0), v.maxValue(1e10))), undefined);
