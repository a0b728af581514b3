import { assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import config from "../../deno.json" with { type: "json" };
import offline from "./import_map.json" with { type: "json" };

describe("the offline import map", () => {
  it("has the npm packages of deno.json, at the same versions", () => {
    const npm = (imports: Record<string, string>) => Object.entries(imports).filter(([, to]) => to.startsWith("npm:"));
    const spelled = npm(offline.imports).map(([name, to]) =>
      `${name} ${to}`.replace(/\/( |$)/g, "$1").replace(":/", ":")
    );
    assertEquals(new Set(spelled), new Set(npm(config.imports).map((entry) => entry.join(" "))));
  });
});
