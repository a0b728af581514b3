import { STATUS_CODE } from "@std/http/status";
import { newId } from "../../protocol/ids.ts";
import { isObject, type JsonObject, tryParseJson } from "../../util/json.ts";

/** Claude Code's settings for a hook, and the server that the hook calls until this is disposed of. */
export interface Hook extends AsyncDisposable {
  hooks: JsonObject;
}

/** Choosing "Default" in `/model` changes no file unless the user has a model of their own, so a hook tells of it. */
export function onDefaultChosen(listener: () => unknown): Hook {
  const path = `/${newId("hook")}`;
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen(): void {} }, async (request) => {
    const event = request.url.endsWith(path) ? tryParseJson(await request.text()) : undefined;
    const isByUser = isObject(event) && (event.source === "picker" || event.source === "command");
    if (isByUser && event.requested_model === null) listener();
    return new Response(null, { status: STATUS_CODE.NoContent });
  });
  const url = `http://127.0.0.1:${server.addr.port}${path}`;
  return {
    hooks: { PostModelSwitch: [{ hooks: [{ type: "http", url }] }] },
    [Symbol.asyncDispose]: () => server.shutdown(),
  };
}
