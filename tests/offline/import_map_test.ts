import { assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { globSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import config from "../../deno.json" with { type: "json" };
import offline from "./import_map.json" with { type: "json" };

/** `deno task` downloads all of `imports` before any task, so what only the tests need stands in a scope. */
const FOR_TESTS = config.scopes["file:///"];

function importsIn(folder: string): string[] {
  const root = fileURLToPath(new URL(folder, import.meta.url));
  return globSync("**/*.ts", { cwd: root })
    .flatMap((
      file,
    ) => [...Deno.readTextFileSync(join(root, file)).matchAll(/(?:from |import\()"(@[^/"]+\/[^/"]+|[^/"]+)/g)])
    .map(([, name]) => name);
}

describe("deno.json", () => {
  it("keeps the tests' npm packages apart from the product's", () => {
    const [product, tests] = ["../../src", ".."].map((folder) => new Set(importsIn(folder)));
    const isEager = (name: string) => name in config.imports && !name.startsWith("@std/");
    assertEquals([...tests.difference(product)].filter(isEager), []);
    assertEquals([...product].filter((name) => name in FOR_TESTS), []);
  });
});

describe("the offline import map", () => {
  it("has the npm packages of deno.json, at the same versions", () => {
    const npm = (imports: Record<string, string>) => Object.entries(imports).filter(([, to]) => to.startsWith("npm:"));
    const spelled = npm(offline.imports).map(([name, to]) =>
      `${name} ${to}`.replace(/\/( |$)/g, "$1").replace(":/", ":")
    );
    assertEquals(new Set(spelled), new Set(npm({ ...config.imports, ...FOR_TESTS }).map((entry) => entry.join(" "))));
  });
});
