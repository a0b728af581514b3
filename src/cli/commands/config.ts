import { existsSync } from "node:fs";
import { readConfig } from "../../config/config_file.ts";
import { env } from "../../config/environment.ts";
import { type ProxyFlags, readSettings } from "../../config/settings.ts";
import { alignColumns, printable } from "../../util/text.ts";
import { chooseUpstreams, describeRule, describeUpstream, passesCredentials } from "../choose_upstreams.ts";

/** A URL's query may hold a key. */
function show(value: unknown): string {
  if (value instanceof URL) return value.origin + value.pathname + (value.search && "?…");
  return value === undefined ? "–" : printable(String(value));
}

function describeVariable(name: string | undefined): string[] {
  return name && env(name) ? [`${name} is set.`] : [];
}

/** Prints the settings in effect, and where each came from. It calls nobody, and shows no secret. */
export async function config(flags: ProxyFlags): Promise<void> {
  const { path, prices, rules } = readConfig();
  const settings = readSettings(flags);
  const rows = Object.entries(settings.inEffect).map((
    [key, { value, source }],
  ) => [key, show(value), source ?? "default"]);
  const headers = Object.keys(settings.headers).join(", ");
  if (headers) rows.push(["headers", printable(headers), flags.header ? "--header" : "THINKTHROUGH_HEADERS"]);
  console.log(`${path}${existsSync(path) ? "" : " does not exist"}\n`);
  console.log(alignColumns([["Setting", "Value", "From"], ...rows], [true, true, true]));

  const upstreams = await chooseUpstreams(settings);
  console.log("\nUpstreams");
  for (const each of upstreams.all) {
    const table = settings.routing?.upstreams[each.name];
    const facts = [
      ...each.upstream.baseUrl ? [show(URL.parse(each.upstream.baseUrl))] : [],
      ...describeVariable(table?.api_key_env),
      ...describeVariable(table?.headers_env),
      ...table?.transport && "transport" in each.upstream ? [`transport ${each.upstream.transport}`] : [],
      ...passesCredentials(each) ? ["It gets the client's own Claude credentials."] : [],
      ...each.missing ? [each.missing] : [],
    ];
    console.log([`  ${describeUpstream(each)}`, ...facts].join("\n    "));
  }
  if (upstreams.rules) console.log(["\nRules", ...upstreams.rules.map(describeRule).map(printable)].join("\n  "));
  else if (rules.length > 0) console.log(`\nThe file's upstreams and rules are not used: ${settings.chosen!.by} wins.`);
  const priced = Object.keys(prices).map(printable);
  if (priced.length > 0) console.log(`\nPrices of your own for ${priced.join(", ")}`);
}
