import { memory, post, quantile, type Target } from "./measure.ts";

type Running = Required<Target>;

/** Times seven starts, and returns the last proxy. */
export async function benchStart(label: string, start: () => Promise<Running>): Promise<Running> {
  const times = [];
  let proxy!: Running;
  for (let n = 0; n < 7; n++) {
    const before = performance.now();
    proxy = await start();
    times.push(performance.now() - before);
  }
  await new Promise((resolve) => setTimeout(resolve, 1000));
  console.log(
    `${label}: ready in ${quantile(times, 0.5).toFixed(0)} ms, idle at ${memory(proxy.pid, "VmRSS").toFixed(0)} MB`,
  );
  return proxy;
}

/** Follows a proxy's memory over 100,000 requests. */
export async function benchGrowth(proxy: Running, body: string): Promise<void> {
  const sizes = [];
  for (let step = 0; step < 5; step++) {
    await Promise.all(Array.from({ length: 8 }, async () => {
      for (let n = 0; n < 2500; n++) await post(`${proxy.url}/v1/messages`, body);
    }));
    sizes.push(memory(proxy.pid, "VmRSS").toFixed(0));
  }
  console.log(`MB after each 20,000 requests: ${sizes.join(", ")}`);
}
