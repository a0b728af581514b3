import { assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { join } from "node:path";
import { clientOf, readUntil, THINK, until } from "../support/proxy.ts";
import { createSandbox, findProgram, ROOT } from "../support/sandbox.ts";
import { type Json, reasoning, text, upstreamEvents } from "../support/script.ts";
import { say, user } from "../support/translate.ts";
import { closedAddress, inTurn, liveReply, startUpstream } from "../support/upstream.ts";

const NGINX = findProgram("nginx");

describe("two replicas behind nginx, set up as docs/deployment.md says", () => {
  it("serve the turns of one conversation in turn, unbuffered", { ignore: !NGINX }, async () => {
    const live = liveReply();
    const turns = [1, 2, 3].map((n) => ({ items: [reasoning("Hm", `sealed-${n}`), text(`Reply ${n}`)] }));
    await using upstream = startUpstream(inTurn(...turns, live.response));
    await using sandbox = createSandbox();
    const replicas = await Promise.all([1, 2].map(() => sandbox.serve(["--upstream", upstream.url, "--no-ledger"])));

    const address = closedAddress();
    const documented = Deno.readTextFileSync(join(ROOT, "docs/deployment.md")).match(/```nginx\s([^`]*)```/)![1]
      .replace(/127\.0\.0\.1:816([34])/g, (_, digit) => new URL(replicas[digit - 3].url).host)
      .replace("127.0.0.1:8080", address);
    const scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
    const config = `daemon off; master_process off; pid pid; events {} http { access_log off; ${
      scratch.join("")
    } ${documented} }`;
    sandbox.spawn([NGINX!, "-e", "stderr", "-p", sandbox.work, "-c", sandbox.write("nginx.conf", config)]);
    const client = clientOf(`http://${address}`);
    await until(() => fetch(`${client.url}/health`).then((response) => response.text(), () => false));

    const messages: Json[] = [user(say("Start"))];
    for (const _ of turns) {
      messages.push(
        { role: "assistant", content: (await client.ask(true, { ...THINK, messages })).content },
        user(say("More")),
      );
    }
    const events = upstreamEvents({ items: [text(["first", "last"])] });
    live.send(events.slice(0, 5));
    const reader = (await client.post({ ...THINK, messages, stream: true })).body!.getReader();
    await readUntil(reader, '"first"');
    live.send(events.slice(5));
    live.close();
    await readUntil(reader, "message_stop");

    const bodies = upstream.requests.map(({ body }) => body);
    assertEquals(bodies[3].input.flatMap((item: Json) => item.encrypted_content ?? []), [
      "sealed-1",
      "sealed-2",
      "sealed-3",
    ]);
    assertEquals(new Set(bodies.map((body) => body.prompt_cache_key)).size, 1);
    await until(() => replicas.every(({ output }) => output.stdout.match(/ 200 /g)?.length === 2));
  });
});
