import { assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { ProxyError } from "../../mod.ts";
import { StreamedDelivery } from "../../src/server/streamed_delivery.ts";

const stop = { type: "content_block_stop", index: 0 } as const;

describe("a streamed reply that is cancelled from inside a write, as Deno does when the client has gone", () => {
  it("ends without throwing", async () => {
    let cancels = 0;
    const options = { headers: () => ({}), start: () => stop, keepAliveMs: 1000, onCancel: () => void cancels++ };
    const delivery = new StreamedDelivery(options);
    delivery.send(stop);
    const body = (await delivery.response).body!;

    // A socket gives this order of events only by chance.
    const { prototype } = ReadableStreamDefaultController;
    const { enqueue } = prototype;
    prototype.enqueue = function (chunk) {
      prototype.enqueue = enqueue;
      this.enqueue(chunk);
      body.cancel();
    };
    delivery.fail(new ProxyError(502, "Cut."));
    assertEquals([cancels, delivery.send(stop)], [1, undefined]);
  });
});
