/** Claude Code's first system line changes between requests, and would defeat the cache. */
export function withoutBillingLine(systemText: string): string {
  return systemText.replace(/^x-anthropic-billing-header:.*\n*/, "");
}
