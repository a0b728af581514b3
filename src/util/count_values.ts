const SAMPLE_STRIDE = 1024;
const [QUOTE, BACKSLASH, COMMA, BRACKET, BRACE] = new TextEncoder().encode('"\\,[{');

function beginsValue(byte: number): boolean {
  return byte === COMMA || byte === BRACKET || byte === BRACE;
}

/** Counts commas and opening brackets, those in strings too, in a sample. It is random, so that none can hide. */
function estimateValues(json: Uint8Array): number {
  let count = 0;
  for (let start = 0; start < json.length; start += SAMPLE_STRIDE) {
    if (beginsValue(json[start + Math.floor(Math.random() * SAMPLE_STRIDE)])) count += SAMPLE_STRIDE;
  }
  return count;
}

/**
 * About how many values a JSON text holds, or more. It is exact wherever that could be near `limit`, which must be
 * 500,000 or more. Parsed, 64 MiB of small values would take gigabytes and many seconds.
 */
export function countValues(json: Uint8Array, limit: number): number {
  const estimate = estimateValues(json);
  if (estimate < limit * 0.75) return estimate;
  let count = 0;
  let inString = false;
  for (let at = 0; at < json.length && count <= limit; at++) {
    const byte = json[at];
    if (byte === BACKSLASH) at++;
    else if (byte === QUOTE) inString = !inString;
    else if (!inString && beginsValue(byte)) count++;
  }
  return count;
}
