import { createInterface } from "node:readline";
import process from "node:process";
import type { Login } from "../auth/login.ts";
import { signIn } from "../auth/sign_in.ts";
import { openBrowser } from "./browser.ts";

/** Resolves when the user pastes a callback address, which may be never. */
function pastedAddress(done: AbortSignal): Promise<URL> {
  return new Promise((resolve) => {
    createInterface({ input: process.stdin, signal: done }).on("line", (line) => {
      const text = line.trim().replace(/^["']|["']$/g, "");
      const url = URL.parse(text.includes("://") ? text : `http://${text}`);
      if (url?.searchParams.has("state")) resolve(url);
      else if (text) console.error("That is not the callback address, which has /auth/callback?code=… in it.");
    });
  });
}

export async function signInWithChatGpt(chatgpt: Login, { newAccount = false, browser = true } = {}): Promise<void> {
  await signIn(chatgpt, {
    newAccount,
    ask(url, done): Promise<URL> {
      console.log(`Continue with ChatGPT at this address:\n\n${url}\n`);
      console.log("If the browser is on another machine, its last page fails to load. Paste that page's address here.");
      if (browser) openBrowser(url);
      return pastedAddress(done);
    },
  });
  console.log("Signed in. Requests now use your ChatGPT plan; its limits are at https://chatgpt.com/settings/usage.");
}
