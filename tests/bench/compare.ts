import { measure, quantile, type Sample, type Target } from "./measure.ts";
import type { Workload } from "./workloads.ts";

const FIELDS = ["cpu", "p50", "p99", "max", "firstToken", "peakMemory"] as const;
const TIMES = ["p50", "p99", "max", "firstToken"] as const;

const show = (value: number): string => Math.abs(value) >= 100 ? value.toFixed(0) : value.toFixed(2);

export const HEADING =
  "| Workload | Proxy | CPU ms | Added p50 | Added p99 | Added max | Added first token | Peak MB " +
  `| Our CPU ratio | Our p50 ratio |\n${"|---".repeat(10)}|`;

/**
 * Drives the targets in turn, round after round, so that a change in the machine's speed meets all of them. The first
 * target is the upstream itself, the second is ours, and the first round only warms up. Returns rows of medians.
 */
export async function compare(
  targets: Target[],
  workload: Workload,
  rounds: number,
  duration: number,
): Promise<string> {
  const samples = targets.map((): Sample[] => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [n, target] of targets.entries()) {
      // The upstream alone answers so fast that a full round's replies would make the driver pause to collect them.
      samples[n].push(await measure(target, workload, n === 0 ? duration / 10 : duration));
    }
  }
  const [direct, ...proxies] = samples.map(([, ...kept]) =>
    Object.fromEntries(FIELDS.map((field) => [field, quantile(kept.map((sample) => sample[field]), 0.5)]))
  );
  for (const medians of proxies) for (const field of TIMES) medians[field] -= direct[field];
  return proxies.map((medians, n) => {
    const ratios = ["cpu", "p50"].map((field) => n === 0 ? "" : `${show(proxies[0][field] / medians[field])}x`);
    const cells = [workload.name, targets[n + 1].name, ...FIELDS.map((field) => show(medians[field])), ...ratios];
    return `| ${cells.join(" | ")} |`;
  }).join("\n");
}
