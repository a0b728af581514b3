import { isObject, type JsonObject } from "../util/json.ts";
import { onceIfLasting } from "../util/lasting.ts";
import { zlib } from "../util/zlib.ts";
import { withoutBillingLine } from "../protocol/messages/billing_line.ts";
import { type RequestForm, textsIn } from "../protocol/messages/unchecked.ts";

/**
 * Checksums of the parts of a request that the cache must match. They only explain a miss, so they are taken cheaply,
 * and a change that they overlook leaves its cause unknown.
 */
export interface Fingerprint {
  /** The system prompt. */
  system: number;
  /** The tools that are loaded: their names, descriptions and parameters' names. */
  tools: number;
  /** The summary with which a compacted conversation opens, or 0. */
  summary: number;
  /** The messages before the last reply. They are the history of the request that got that reply. */
  earlier: number;
  /** All messages: the length and the end of each block. */
  history: number;
}

const SAMPLE_LENGTH = 32;
const SUMMARY_OPENING = "This session is being continued from a previous conversation";

function addText(sum: number, text: unknown): number {
  return typeof text === "string" ? zlib().crc32(text, sum) : sum;
}

function addSample(sum: number, text: unknown): number {
  return typeof text === "string" ? zlib().crc32(text.slice(-SAMPLE_LENGTH), (sum + text.length) >>> 0) : sum;
}

function addSum(sum: number, more: number): number {
  return (Math.imul(sum, 31) + more) >>> 0;
}

const sumOfTool = onceIfLasting(({ name, description, input_schema }: JsonObject): number => {
  const properties = isObject(input_schema) && input_schema.properties;
  return [name, description, isObject(properties) && Object.keys(properties).join()].reduce(addText, 0);
});

/** A string and a list of one text block give the same sum. A tool's result is looked into, but no deeper. */
function addContent(sum: number, content: unknown, isResult = false): number {
  if (!Array.isArray(content)) return addSample(sum, content);
  for (const block of content) {
    if (!isObject(block)) continue;
    if (block.type === "tool_result" && !isResult) sum = addContent(sum, block.content, true);
    else sum = addSample(sum, block.text ?? block.signature ?? block.id ?? block.type);
  }
  return sum;
}

const sumOfMessage = onceIfLasting(({ content }: JsonObject): number => addContent(0, content));

export function toFingerprint({ system, tools, messages }: RequestForm): Fingerprint {
  let [earlier, history] = [0, 0];
  for (const message of messages) {
    if (message.role === "assistant") earlier = history;
    history = addSum(history, sumOfMessage(message));
  }
  return {
    system: system.map(withoutBillingLine).reduce(addText, 0),
    tools: tools.filter(({ defer_loading }) => !defer_loading).map(sumOfTool).reduce(addSum, 0),
    summary: addText(0, textsIn(messages[0]?.content).find((text) => text.startsWith(SUMMARY_OPENING))),
    earlier,
    history,
  };
}
