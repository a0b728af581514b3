import { memory, post, quantile, type Target } from "./measure.ts";

/** Times the start of a fresh proxy, and then follows its memory over 100,000 requests. */
export async function benchFootprint(start: () => Promise<Required<Target>>, body: string): Promise<void> {
  const times = [];
  let proxy!: Required<Target>;
  for (let n = 0; n < 7; n++) {
    const before = performance.now();
    proxy = await start();
    times.push(performance.now() - before);
  }
  await new Promise((resolve) => setTimeout(resolve, 1000));
  console.log(
    `Ready in ${quantile(times, 0.5).toFixed(0)} ms, and idle at ${memory(proxy.pid, "VmRSS").toFixed(0)} MB`,
  );

  const sizes = [];
  for (let step = 0; step < 5; step++) {
    await Promise.all(Array.from({ length: 8 }, async () => {
      for (let n = 0; n < 2500; n++) await post(`${proxy.url}/v1/messages`, body);
    }));
    sizes.push(memory(proxy.pid, "VmRSS").toFixed(0));
  }
  console.log(`MB after each 20,000 requests: ${sizes.join(", ")}`);
}
