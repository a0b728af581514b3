// The least that any proxy in Deno must do: parse and re-serialise the request, and parse each event. It translates
// nothing, checks no key and keeps no log. It reads as cheaply as Deno allows, into one reused buffer.

const [upstream] = Deno.args;

Deno.serve(
  { hostname: "127.0.0.1", port: 0, onListen: ({ port }) => console.log(`port ${port}.`) },
  async (request) => {
    const body = JSON.stringify(await request.json());
    if (request.url.endsWith("/count_tokens")) return Response.json({ input_tokens: 0 });
    const reader = (await fetch(`${upstream}/responses`, { method: "POST", body })).body!.getReader({ mode: "byob" });
    const decoder = new TextDecoder();
    let buffer = new ArrayBuffer(16 * 1024);
    let rest = "";
    const events = new ReadableStream({
      async pull(controller) {
        const { done, value } = await reader.read(new Uint8Array(buffer));
        if (done) return controller.close();
        buffer = value.buffer;
        const lines = (rest + decoder.decode(value, { stream: true })).split("\n");
        rest = lines.pop()!;
        for (const line of lines) if (line.startsWith("data:")) JSON.parse(line.slice(5));
        controller.enqueue(value.slice());
      },
    });
    return new Response(events, { headers: { "content-type": "text/event-stream" } });
  },
);
