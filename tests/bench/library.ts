import { TextLineStream } from "@std/streams/text-line-stream";
import { foldMessage, MessagesStream, toResponsesRequest } from "../../mod.ts";
import { quantile } from "./measure.ts";
import type { Workload } from "./workloads.ts";

/** Times the exported parts on a workload, from the request's text to the folded message, with no sockets. */
export async function benchLibrary({ name, body, events }: Workload): Promise<void> {
  const wire = events.join("");
  const times = [];
  for (const deadline = performance.now() + 1000; performance.now() < deadline;) {
    const start = performance.now();
    const translation = toResponsesRequest(JSON.parse(body));
    JSON.stringify(translation.body);
    const lines = ReadableStream.from([wire]).pipeThrough(new TextLineStream());
    await foldMessage(lines.pipeThrough(new MessagesStream(translation.reply)));
    times.push(performance.now() - start);
  }
  console.log(`Library, ${name}: ${quantile(times, 0.5).toFixed(2)} ms`);
}
