// Claude knows the tools that Anthropic defines by their type alone. Other models must be told what they do and take.

import type { PredefinedToolType } from "../../protocol/messages/request.ts";
import type { JsonObject } from "../../util/json.ts";

interface Definition {
  description: string;
  input_schema: JsonObject;
}

const string = (description: string): JsonObject => ({ type: "string", description });

const BASH: Definition = {
  description: "Runs a command in a bash session, and returns what it prints. The session lasts between calls, with " +
    "its working directory and variables. Nothing can be typed into a command, so avoid interactive ones, and put " +
    "those that do not end into the background.",
  input_schema: {
    properties: {
      command: string("The command to run. Required, unless restart is true."),
      restart: { type: "boolean", description: "Set it, with no command, to replace the session with a new one." },
    },
  },
};

/** What the editor and the memory have in common. */
const FILE_COMMANDS = {
  view: "shows the file at path with line numbers, or lists the directory at path",
  create: "writes file_text to path",
  str_replace: "replaces old_str with new_str in the file at path",
  insert: "adds insert_text to the file at path, after line insert_line",
};

const FILE_ARGUMENTS = {
  view_range: {
    type: "array",
    items: { type: "integer" },
    description: "Optional, for view: the first and the last line to show, counted from 1. A last of -1 is the end.",
  },
  file_text: string("For create: the whole content."),
  old_str: string("For str_replace: text that stands exactly once in the file, with its exact whitespace."),
  new_str: string("For str_replace: the text to put in its place."),
  insert_line: { type: "integer", description: "For insert: the line to insert after. 0 is the top of the file." },
  insert_text: string("For insert: the text to add."),
};

function withCommands(purpose: string, commands: Record<string, string>, own: JsonObject, needs: string[]): Definition {
  const lines = Object.entries(commands).map(([name, effect]) => `- ${name} ${effect}.`);
  const command = { type: "string", enum: Object.keys(commands) };
  return {
    description: [`${purpose} Give only the arguments that the command uses.`, ...lines].join("\n"),
    input_schema: { properties: { command, ...FILE_ARGUMENTS, ...own }, required: ["command", ...needs] },
  };
}

function editor(moreCommands: Record<string, string> = {}): Definition {
  return withCommands("Reads and edits text files.", { ...FILE_COMMANDS, ...moreCommands }, {
    path: string("The path of a file or directory."),
    // Anthropic has renamed the text to insert without a new version, so clients read it under either name.
    new_str: string("For str_replace: the text to put in its place. For insert: the same text as insert_text."),
  }, ["path"]);
}

const EDITOR_WITH_UNDO = editor({ undo_edit: "takes back the last change to the file at path" });

const MEMORY = withCommands(
  "Keeps notes in files under /memories, which outlast this conversation. View that directory before you begin a " +
    "task, and write down your progress as you go, since the conversation may be cut short at any time.",
  { ...FILE_COMMANDS, delete: "removes the file or directory at path", rename: "moves old_path to new_path" },
  {
    path: string("For all but rename: /memories, or a path under it."),
    old_path: string("For rename: the path as it is."),
    new_path: string("For rename: the path as it is to be."),
  },
  [],
);

/** The description and schema of each tool that Anthropic defines and the client runs. */
export const PREDEFINED_TOOLS: Record<PredefinedToolType, Definition> = {
  bash_20241022: BASH,
  bash_20250124: BASH,
  text_editor_20241022: EDITOR_WITH_UNDO,
  text_editor_20250124: EDITOR_WITH_UNDO,
  text_editor_20250429: editor(),
  text_editor_20250728: editor(),
  memory_20250818: MEMORY,
};
