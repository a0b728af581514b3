import { createSandbox } from "./sandbox.ts";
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
    serve: () => sandbox.serve(flags, auth.env),
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}
