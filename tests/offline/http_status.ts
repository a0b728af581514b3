/** Stands in for `STATUS_CODE`: the codes in use. */
export const STATUS_CODE = {
  NoContent: 204,
  Unauthorized: 401,
  PaymentRequired: 402,
  Forbidden: 403,
  NotFound: 404,
  ContentTooLarge: 413,
  TooManyRequests: 429,
  GatewayTimeout: 504,
} as const;
