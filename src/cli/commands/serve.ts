import { isLoopback, OWN_KEY_HEADER } from "../../server/access.ts";
import { chooseUpstreamsToServe, describeRule, describeUpstream, passesCredentials } from "../choose_upstreams.ts";
import { modelVariables, PURPOSE_HINTS } from "../claude_env.ts";
import { readClientKey } from "../client_key.ts";
import { within } from "../../util/abortable.ts";
import { LineWriter } from "../line_writer.ts";
import { listen } from "../listen.ts";
import { takeStopSignals } from "../signals.ts";
import { toLogLine, toRefusalLine } from "../log.ts";
import { openProxy, type Proxy } from "../proxy.ts";
import { type InEffect, type ProxyFlags, readSettings } from "../../config/settings.ts";
import { assignment, joined, keyExpression, quote } from "../shell.ts";

export interface ServeFlags extends ProxyFlags {
  auth: boolean;
}

/** How long clients get to read the error that ends their stream. */
const FAREWELL_MS = 1000;

/** Resolves at the next stop signal. */
function nextSignal(): Promise<unknown> {
  return new Promise(takeStopSignals);
}

function hostOf({ host }: InEffect): string {
  return host.value!.replace(/^\[(.*)\]$/, "$1");
}

function toUrl(host: string, port: number): string {
  return `http://${host.includes(":") ? `[${host}]` : host}:${port}`;
}

/** The address by which a client on this machine reaches the proxy. */
export function addressOf({ inEffect }: { inEffect: InEffect }, port = inEffect.port.value!): string {
  return toUrl(hostOf(inEffect).replace(/^(0\.0\.0\.0|::)$/, "127.0.0.1"), port);
}

export function readServeSettings(flags: ServeFlags): ReturnType<typeof readSettings> {
  const settings = readSettings(flags);
  const host = hostOf(settings.inEffect);
  if (flags.auth || isLoopback(host)) return settings;
  throw new Error(`--no-auth works only on loopback. On ${host}, others could spend your quota.`);
}

async function variableLines({ router: { catalogue } }: Proxy, isModelChosen: boolean): Promise<string[]> {
  const variables = await modelVariables(catalogue, isModelChosen ? await catalogue.main() : undefined);
  return Object.entries({ ...variables, ...PURPOSE_HINTS }).map(([name, value]) => assignment(name, quote(value)));
}

/** Runs the proxy until a signal comes. Replies in flight then get `--grace` seconds, or until a second signal. */
export async function serve(flags: ServeFlags): Promise<void> {
  const settings = readServeSettings(flags);
  const { inEffect } = settings;
  const host = hostOf(inEffect);
  const upstreams = await chooseUpstreamsToServe(settings);
  const key = flags.auth ? await readClientKey(settings.home) : undefined;
  const [log, warnings] = [new LineWriter(Deno.stdout), new LineWriter(Deno.stderr)];
  const proxy = openProxy(settings, upstreams, {
    clientKeys: key ? [key.key] : "none",
    loopbackOnly: !key,
    allowOrigins: inEffect.allow_origin.value,
    onUsage: (record) => log.print(toLogLine(record)),
    onRefusal: (error) => log.print(toRefusalLine(error)),
    warn: warnings.print,
  });
  const server = listen({ hostname: host, port: inEffect.port.value! }, "--host and --port", proxy.handle);
  const stopped = nextSignal();

  console.log(`thinkthrough is listening on ${toUrl(host, server.addr.port)}`);
  for (const each of upstreams.all) console.log(`Route: ${describeUpstream(each)}`);
  for (const rule of upstreams.rules ?? []) console.log(`Rule: ${describeRule(rule)}`);
  for (const { missing } of upstreams.all) if (missing) console.error(`Requests get a 401 for now. ${missing}`);
  console.log("\nFor Claude Code, paste this into another terminal:\n");
  console.log(assignment("ANTHROPIC_BASE_URL", quote(addressOf(settings, server.addr.port))));
  if (!upstreams.all.some(passesCredentials)) {
    console.log(assignment("ANTHROPIC_AUTH_TOKEN", key ? keyExpression(key) : quote("unused")));
  } else if (key) {
    console.log(assignment("ANTHROPIC_CUSTOM_HEADERS", joined(quote(`${OWN_KEY_HEADER}: `), keyExpression(key))));
  }
  // So that the first request need not wait to learn whether a socket can be had.
  proxy.router.prepare(crypto.randomUUID());
  // The models come from the upstream, and a stop signal does not wait for them.
  variableLines(proxy, Boolean(settings.model)).then((lines) => log.print([...lines, "claude\n"].join("\n")));

  await stopped;
  const drained = server.shutdown();
  await within(inEffect.grace.value! * 1000, Promise.race([drained, nextSignal()]));
  proxy.interrupt();
  await within(FAREWELL_MS, drained);
  await proxy.close();
  await Promise.all([log.finish(), warnings.finish()]);
}
