/** The limits that docs/errors-and-limits.md states. */
export const LIMITS = {
  requestBytes: 64 * 2 ** 20,
  eventLength: 64 * 2 ** 20,
  nesting: 128,
  stopSequences: 64,
  stopSequenceLength: 1024,
  modelNameLength: 256,
} as const;
