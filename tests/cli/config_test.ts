import { assert, assertEquals, assertMatch, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { startThree } from "../support/routed.ts";
import { createSandbox } from "../support/sandbox.ts";
import { startUpstream } from "../support/upstream.ts";

const PATH = ".thinkthrough/config.toml";

const CLEAN = `port = 9000
small_model = "qwen3"

[upstreams.local]
route = "api"
url = "http://127.0.0.1:8080/v1"
api_key_env = "LOCAL_KEY"

[upstreams.claude]
route = "anthropic"

[[rules]]
match = "claude-opus-*"
use = ["claude", "local/qwen3"]
effort = "high"

[[rules]]
match = "*"
use = ["local"]
`;

describe("config.toml", () => {
  it("is shown by `config`, with where each value came from and no secret", async () => {
    await using sandbox = createSandbox();
    sandbox.write(PATH, `model = "file"\ngrace = 3\nhost = "::1"\n${CLEAN.replace("/v1", "/v1?key=made-up-secret")}`);
    const env = { LOCAL_KEY: "made-up-secret", THINKTHROUGH_MODEL: "variable", THINKTHROUGH_PORT: "1" };
    const { stdout, code } = await sandbox.cli(["config", "--port", "2"], env);
    const lines = [
      /port +2 +--port/,
      /model +variable +THINKTHROUGH_MODEL/,
      /grace +3 +config.toml/,
      /transport +auto +default/,
    ];
    for (const line of [...lines, /LOCAL_KEY is set\./, /claude-opus-\* → claude, then local\/qwen3 \(effort high\)/]) {
      assertMatch(stdout, line);
    }
    assert(code === 0 && !stdout.includes("made-up-secret"));
    assertStringIncludes((await sandbox.cli(["config", "--route", "api"])).stdout, "not used: --route wins");
  });

  it("gives the same as people save and type it", async () => {
    await using sandbox = createSandbox();
    const shown = async (source: string) => (sandbox.write(PATH, source), await sandbox.cli(["config"]));
    const typed = CLEAN.replace("port = 9000", 'Port = "9000"').replace("small_model", "small-model")
      .replace("[upstreams.local]", "[Upstreams.local]").replace('"api"', '" API "').replace("8080/v1", "8080/")
      .replace('"LOCAL_KEY"', '"$LOCAL_KEY"').replace('["local"]', '"Local"').replace('"high"', '"High"');
    const clean = await shown(CLEAN);
    assertEquals([clean.code, await shown(`\uFEFF${typed.replaceAll("\n", "\r\n")}`)], [0, clean]);
  });

  it("has each mistake named, with its line or key and the nearest right name", async () => {
    await using sandbox = createSandbox();
    const mistakes: [from: string, to: string, message: string][] = [
      ["port =", "prot =", "prot is not a setting. Did you mean port?"],
      [
        'api_key_env = "LOCAL_KEY"',
        'api_key = "sk-secret"',
        "upstreams.local.api_key is not a setting. Did you mean api_key_env?",
      ],
      ['"LOCAL_KEY"', '"sk-secret"', "upstreams.local.api_key_env must be the name of a variable"],
      ['"LOCAL_KEY"', "sk-secret", "line 7: "],
      ['"anthropic"', '"antropic"', "Did you mean anthropic?"],
      ['"anthropic"', "“anthropic”", "line 10: it has curly quotes"],
      ["port = 9000", "port\u00a0= 9000", "line 1: it has a no-break space"],
      ["9000\n", "9000\r", "line 1: it ends in a carriage return"],
      ["http://127", "127", "upstreams.local.url must start with http://"],
      ['["local"]', '["locl"]', "rules[2].use[1] must be local or claude"],
      ['match = "*"', "", "rules[2].match is missing"],
      ['"high"', '"high"\nport = 1', "rules[1].port is not a setting"],
      ["port = 9000", "port = 90000", "port must be a whole number from 0 to 65535"],
    ];
    for (const [from, to, message] of mistakes) {
      sandbox.write(PATH, CLEAN.replace(from, to));
      const { code, stderr } = await sandbox.cli(["config"]);
      assertEquals([code, stderr.trim().split("\n").length, stderr.includes("sk-secret")], [1, 1, false]);
      assertStringIncludes(stderr, message);
    }
    sandbox.write(PATH, Buffer.from(`\uFEFF${CLEAN}`, "utf16le"));
    assertStringIncludes((await sandbox.cli(["config"])).stderr, "not saved as UTF-8");
  });

  it("sends a plan's token to another URL only if one source names both", async () => {
    await using sandbox = createSandbox();
    const elsewhere = 'upstream = "http://127.0.0.1:9/v1"\n';
    const cases: [string, string[], string][] = [
      [`route = "codex"\n${elsewhere}`, [], "codex at http://127.0.0.1:9"],
      [elsewhere, ["--route", "codex"], "codex at https://chatgpt.com"],
      ['route = "codex"', ["--upstream", "http://127.0.0.1:9"], "api at http://127.0.0.1:9"],
    ];
    for (const [source, flags, route] of cases) {
      sandbox.write(PATH, source);
      assertStringIncludes((await sandbox.cli(["config", ...flags])).stdout, route);
    }
  });

  it("gives an upstream only the key and headers that its table names", async () => {
    await using sandbox = createSandbox();
    await using first = startUpstream();
    await using second = startUpstream();
    sandbox.write(
      PATH,
      `upstreams.first = { route = "api", url = "${first.url}", api_key_env = "FIRST", headers_env = "GATE" }
      upstreams.second = { route = "api", url = "${second.url}" }
      rules = [{ match = "one", use = ["first"] }, { match = "*", use = ["second"] }]`,
    );
    const env = { FIRST: "first-key", GATE: "X-Gate: open", OPENAI_API_KEY: "openai-key" };
    const proxy = await sandbox.serve([], env);
    for (const model of ["one", "two"]) await proxy.ask(true, { model });
    const sent = [first, second].map((
      { requests: [{ path, headers }] },
    ) => [path, headers.get("authorization"), headers.get("x-gate")]);
    assertEquals(sent, [["/v1/responses", "Bearer first-key", "open"], ["/v1/responses", null, null]]);
    assertStringIncludes(
      (await sandbox.cli(["serve", "--header", "X-Key: abc"], env)).stderr,
      "would go to every upstream",
    );
  });

  it("is followed by `doctor`, which checks each upstream", async () => {
    await using sandbox = createSandbox();
    await using three = startThree();
    sandbox.write(
      PATH,
      CLEAN.replace("http://127.0.0.1:8080", three.local.url).replace(
        '"anthropic"',
        `"anthropic"\nurl = "${three.claude.url}"\napi_key_env = "LOCAL_KEY"`,
      ),
    );
    const { code, stdout } = await sandbox.cli(["doctor"], { LOCAL_KEY: "made-up" });
    assertMatch(
      stdout,
      /Rule +\* → local[^]*request to qwen3[^]*"thinking_tokens":163[^]*request to claude-opus-5[^]*"thinking_tokens":31/,
    );
    assertEquals([code, (await sandbox.cli(["doctor"])).code], [0, 1]);
  });
});
