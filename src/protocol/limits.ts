/** The limits that docs/errors-and-limits.md states. */
export const LIMITS = {
  requestBytes: 64 * 2 ** 20,
  eventLength: 64 * 2 ** 20,
  replyLength: 64 * 2 ** 20,
  replyItems: 10_000,
  blanksInJson: 1024,
  blanksInJsonString: 65_536,
  nesting: 128,
  jsonValues: 500_000,
  messages: 100_000,
  signatureNotesBytes: 8 * 2 ** 20,
  stopSequences: 64,
  stopSequenceLength: 256,
  modelNameLength: 256,
  sockets: 512,
  idleSockets: 64,
  socketIdleMs: 15 * 60_000,
  /** The upstream ends a socket after an hour, so no reply is begun on one that is older than this. */
  socketAgeMs: 55 * 60_000,
  frameBytes: 15 * 2 ** 20,
  chainsLength: 64 * 2 ** 20,
  growingBodies: 16,
  growingLength: 16 * 2 ** 20,
  rememberedBodyBytes: 16 * 2 ** 20,
  rememberedBytes: 64 * 2 ** 20,
} as const;

/** An upstream's service tier is recorded only if it has this form. */
export const TIER_NAME = /^[a-z_]{1,16}$/;
