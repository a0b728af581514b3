// Stands in for `@std/testing/bdd`.

import { describe as nodeDescribe, it as nodeIt } from "node:test";

type Rest = [() => unknown] | [{ ignore: boolean }, () => unknown];

const withOptions = (rest: Rest) => rest.length === 1 ? [{ ignore: false }, rest[0]] as const : rest;

export function describe(name: string, ...rest: Rest): void {
  const [{ ignore }, body] = withOptions(rest);
  nodeDescribe(name, { skip: ignore }, () => void body());
}

export function it(name: string, ...rest: Rest): void {
  const [{ ignore }, body] = withOptions(rest);
  nodeIt(name, { skip: ignore }, async () => void await body());
}
