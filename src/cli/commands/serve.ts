import { isLoopback } from "../../server/access.ts";
import { chooseRouteToServe, describeRoute } from "../choose_route.ts";
import { modelVariables } from "../claude_env.ts";
import { readClientKey } from "../client_key.ts";
import { within } from "../../util/abortable.ts";
import { LineWriter } from "../line_writer.ts";
import { takeStopSignals } from "../signals.ts";
import { toLogLine, toRefusalLine } from "../log.ts";
import { openProxy, type Proxy } from "../proxy.ts";
import { type ProxyFlags, readSettings } from "../../config/settings.ts";
import { assignment, keyExpression, quote } from "../shell.ts";

export interface ServeFlags extends ProxyFlags {
  auth: boolean;
}

/** How long clients get to read the error that ends their stream. */
const FAREWELL_MS = 1000;

function listen(hostname: string, port: number, proxy: Proxy): Deno.HttpServer<Deno.NetAddr> {
  try {
    return Deno.serve({ hostname, port, onListen(): void {} }, proxy.handle);
  } catch (cause) {
    const problem = cause instanceof Deno.errors.AddrInUse
      ? `Port ${port} is already in use, perhaps by another thinkthrough. Stop that, or choose another with --port.`
      : `Cannot listen on ${hostname}, port ${port}: ${(cause as Error).message}. Check --host and --port.`;
    throw new Error(problem, { cause });
  }
}

/** Resolves at the next stop signal. */
function nextSignal(): Promise<unknown> {
  return new Promise(takeStopSignals);
}

/** Runs the proxy until a signal comes. Replies in flight then get `--grace` seconds, or until a second signal. */
export async function serve(flags: ServeFlags): Promise<void> {
  const settings = readSettings(flags);
  const { inEffect } = settings;
  const host = inEffect.host.value!.replace(/^\[(.*)\]$/, "$1");
  if (!flags.auth && !isLoopback(host)) {
    throw new Error(`--no-auth works only on loopback. On ${host}, others could spend your quota.`);
  }

  const choice = await chooseRouteToServe(settings);
  const key = flags.auth ? await readClientKey(settings.home) : undefined;
  const [log, warnings] = [new LineWriter(Deno.stdout), new LineWriter(Deno.stderr)];
  const proxy = openProxy(settings, choice.upstream, {
    clientKeys: key ? [key.key] : "none",
    loopbackOnly: !key,
    allowOrigins: inEffect.allow_origin.value,
    onUsage: (record) => log.print(toLogLine(record)),
    onRefusal: (error) => log.print(toRefusalLine(error)),
    warn: warnings.print,
  });
  const server = listen(host, inEffect.port.value!, proxy);
  const stopped = nextSignal();

  const address = (name: string): string => `http://${name.includes(":") ? `[${name}]` : name}:${server.addr.port}`;
  console.log(`thinkthrough is listening on ${address(host)}\nRoute: ${describeRoute(choice)}`);
  if (choice.missing) console.error(`Requests get a 401 for now. ${choice.missing}`);
  console.log("\nFor Claude Code, paste this into another terminal:\n");
  console.log(assignment("ANTHROPIC_BASE_URL", quote(address(/^(0\.0\.0\.0|::)$/.test(host) ? "127.0.0.1" : host))));
  console.log(assignment("ANTHROPIC_AUTH_TOKEN", key ? keyExpression(key) : quote("unused")));
  modelVariables(proxy.catalogue).then((variables) => {
    const lines = Object.entries(variables).map(([name, value]) => assignment(name, quote(value)));
    log.print([...lines, "claude\n"].join("\n"));
  });

  await stopped;
  const drained = server.shutdown();
  await within(inEffect.grace.value! * 1000, Promise.race([drained, nextSignal()]));
  proxy.interrupt();
  await within(FAREWELL_MS, drained);
  await proxy.close();
  await Promise.all([log.finish(), warnings.finish()]);
}
