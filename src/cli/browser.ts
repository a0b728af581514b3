import { env } from "../config/environment.ts";

/** The address is printed too, so a browser that does not start is no failure. */
export function openBrowser(url: URL): void {
  const system: Record<string, string[]> = { darwin: ["open"], windows: ["rundll32", "url.dll,FileProtocolHandler"] };
  const browser = env("BROWSER");
  const [command, ...args] = browser ? [browser] : system[Deno.build.os] ?? ["xdg-open"];
  if (Deno.permissions.querySync({ name: "run", command }).state !== "granted") return;
  try {
    const quiet = { stdin: "null", stdout: "null", stderr: "null" } as const;
    new Deno.Command(command, { args: [...args, url.href], ...quiet }).spawn().unref();
  } catch {
    console.error("No browser could be started.");
  }
}
