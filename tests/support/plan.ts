import { dirname } from "node:path";
import { clientOf } from "./proxy.ts";
import { CLI, createSandbox } from "./sandbox.ts";
import { type Flaws, type Plan, startSignInServer } from "./sign_in_server.ts";
import { hello, startUpstream, type UpstreamSetup } from "./upstream.ts";

/** A sandbox, a sign-in server, and an upstream that takes only that server's tokens. */
export function startPlan(
  route: Plan,
  { respond = hello, flaws = {} as Flaws, other = undefined as UpstreamSetup["other"] } = {},
) {
  const stack = new AsyncDisposableStack();
  const auth = stack.use(startSignInServer(flaws));
  const upstream = stack.use(
    startUpstream((body, request) => auth.check(request) ?? respond(body, request), { route, other }),
  );
  const sandbox = stack.use(createSandbox());
  const flags = ["--route", route, "--upstream", upstream.url];
  return {
    auth,
    upstream,
    sandbox,
    flags,
    /** A proxy on the plan. Sign in with ChatGPT serves only the launcher, whose child then hands the proxy over. */
    async serve() {
      if (route === "codex") return await sandbox.serve(flags, auth.env);
      const script = '#!/bin/sh\necho "$ANTHROPIC_BASE_URL $ANTHROPIC_AUTH_TOKEN"\nexec sleep 600';
      const PATH = `${dirname(sandbox.write("bin/claude", script, 0o755))}:/usr/bin:/bin`;
      const launcher = sandbox.spawn([...CLI, "claude", ...flags], { ...auth.env, PATH });
      const [, url, key] = await launcher.waitFor(/(\S+) (\S+)\n/);
      return { ...launcher, ...clientOf(url, key) };
    },
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}
