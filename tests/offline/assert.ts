// Stands in for `@std/assert`.

import node from "node:assert/strict";

// deno-lint-ignore no-explicit-any
type ErrorClass<E> = abstract new (...args: any[]) => E;

export function assert(condition: unknown, message?: string): asserts condition {
  node.ok(condition, message ?? "Expected a truthy value");
}

export function assertEquals<T>(actual: T, expected: T, message?: string): void {
  node.deepEqual(actual, expected, ...message ? [message] : []);
}

export function assertNotEquals<T>(actual: T, expected: T): void {
  node.notDeepEqual(actual, expected);
}

export function assertMatch(actual: string, expected: RegExp): void {
  node.match(actual, expected);
}

export function assertStringIncludes(actual: string, expected: string): void {
  assert(actual.includes(expected), `Expected ${JSON.stringify(actual)} to include ${JSON.stringify(expected)}`);
}

function checked<E extends Error>(error: unknown, type: ErrorClass<E>, includes: string): E {
  assert(error instanceof type, `Expected a ${type.name}, but got ${error}`);
  assertStringIncludes(error.message, includes);
  return error;
}

export function assertThrows<E extends Error>(body: () => unknown, type: ErrorClass<E>, includes = ""): E {
  try {
    body();
  } catch (error) {
    return checked(error, type, includes);
  }
  node.fail("Expected the function to throw");
}

export function assertRejects<E extends Error>(
  body: () => PromiseLike<unknown>,
  type: ErrorClass<E>,
  includes = "",
): Promise<E> {
  return Promise.resolve(body()).then(
    () => node.fail("Expected a rejection"),
    (error) => checked(error, type, includes),
  );
}
