// Stands in for `@std/testing/bdd`.

import { it as nodeIt } from "node:test";

export { describe } from "node:test";

export function it(name: string, ...rest: [() => unknown] | [{ ignore: boolean }, () => unknown]): void {
  const [{ ignore }, body] = rest.length === 1 ? [{ ignore: false }, rest[0]] : rest;
  nodeIt(name, { skip: ignore }, async () => void await body());
}
