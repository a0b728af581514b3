// Pages are built as a DOM, so that the names of folders and models stay text.

import { parseHTML } from "linkedom/worker";

/** The little of the DOM that the pages need. As a string, it is its HTML. */
export interface Element {
  append(...children: unknown[]): void;
  setAttribute(name: string, value: string): void;
}

/** Text, an element, or nothing. */
export type Child = Element | string | false | undefined;

export const { document } = parseHTML("<!doctype html><html><body></body></html>") as unknown as {
  document: { createElement(tag: string): Element };
};

/** `selector` is a tag, with any classes after it, as in `p.note`. */
export function element(selector: string, children: Child[] = [], attributes: Record<string, string> = {}): Element {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  if (classes.length > 0) made.setAttribute("class", classes.join(" "));
  for (const child of children) if (child) made.append(child);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}
