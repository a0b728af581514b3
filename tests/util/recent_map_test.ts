import { assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { RecentMap } from "../../src/util/recent_map.ts";

describe("a recent map", () => {
  it("forgets the entry that was set longest ago", () => {
    const map = new RecentMap<number>(2);
    ["a", "b", "a", "c"].forEach((key, n) => map.set(key, n));
    assertEquals(["a", "b", "c"].map((key) => map.get(key)), [2, undefined, 3]);
  });
});
