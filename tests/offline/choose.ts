// Prints the flag that swaps the @std packages for the stand-ins beside this file, or nothing where JSR answers.
// Tasks splice the output into their command: `deno test $(deno task -q std)`.

async function jsrAnswers(): Promise<boolean> {
  const registry = Deno.env.get("JSR_URL") ?? "https://jsr.io";
  try {
    return (await fetch(new URL("/@std/streams/meta.json", registry), { signal: AbortSignal.timeout(3000) })).ok;
  } catch {
    return false;
  }
}

let choice = Deno.env.get("THINKTHROUGH_STD")?.trim().toLowerCase();
if (choice !== "jsr" && choice !== "offline") {
  if (choice) console.error(`Ignoring THINKTHROUGH_STD=${choice}: it takes "jsr" or "offline".`);
  choice = await jsrAnswers() ? "jsr" : "offline";
  if (choice === "offline") console.error("JSR does not answer: using the stand-ins for @std in tests/offline.");
}
if (choice === "offline") console.log(`--import-map=${import.meta.resolve("./import_map.json")}`);
Deno.exit();
