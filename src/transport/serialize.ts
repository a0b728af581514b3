import type { InputItem } from "../protocol/responses/request.ts";

/** Item by item, because one string of the wrong inner form makes V8 start the whole body again on its slow path. */
export function serialize(fields: object, input: InputItem[]): string {
  const pieces = [JSON.stringify({ ...fields, input: undefined }).slice(0, -1), ',"input":['];
  input.forEach((item, n) => pieces.push(n === 0 ? "" : ",", JSON.stringify(item)));
  pieces.push("]}");
  return pieces.join("");
}
