import { signOut } from "../../auth/sign_in.ts";
import { readLogins } from "../../config/settings.ts";
import { signInWithChatGpt } from "../sign_in_dialog.ts";

export function login(flags: { newAccount?: boolean; browser: boolean }): Promise<void> {
  return signInWithChatGpt(readLogins().chatgpt, flags);
}

export async function logout(): Promise<void> {
  const hadLogin = await signOut(readLogins().chatgpt);
  console.log(hadLogin ? "Signed out, and the tokens are revoked." : "You are not signed in with ChatGPT.");
}
