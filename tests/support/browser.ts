import { CLI, findProgram, type Sandbox } from "./sandbox.ts";

export const CHROMIUM = findProgram("chromium", "google-chrome");

export async function startBrowser({ home }: Sandbox) {
  const { chromium } = await import("playwright-core");
  const args = ["--disable-background-networking", "--disable-component-update", "--disable-quic"];
  return await chromium.launch({ executablePath: CHROMIUM, args, env: { HOME: home } });
}

/** Starts `thinkthrough dashboard`, and gives its one-time link. */
export async function startDashboard(sandbox: Sandbox, command = CLI) {
  const process = sandbox.spawn([...command, "dashboard", "--no-browser"]);
  return { ...process, link: (await process.waitFor(/(http\S+)\n/))[1] };
}
