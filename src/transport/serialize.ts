import type { InputItem } from "../protocol/responses/request.ts";

/** What follows the last input item of a body. */
export const BODY_END = "]}";

/** Item by item, because one string of the wrong inner form makes V8 start the whole list again on its slow path. */
export function serializeItems(items: InputItem[]): string {
  return items.map((item) => JSON.stringify(item)).join(",");
}

/** A body up to its first input item. */
export function serializeHead(fields: object): string {
  return `${JSON.stringify({ ...fields, input: undefined }).slice(0, -1)},"input":[`;
}

export function serialize(fields: object, input: InputItem[]): string {
  return serializeHead(fields) + serializeItems(input) + BODY_END;
}
