// npm's oidc-provider, behind a TLS proxy. Its argument is JSON: the issuer, a client, and each
// person's claims. It prints its port. The login form is ours, since the package's loads a web font.

const { generateKeyPairSync } = require("node:crypto");
const { createServer } = require("node:http");
const { text } = require("node:stream/consumers");
const { Provider } = require("oidc-provider");

const FORM = '<form method="post"><label>User <input name="user"></label></form>';
const { issuer, client, people } = JSON.parse(process.argv[2]);
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(issuer, {
  clients: [client],
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: ["canary-cookie-key"] },
  pkce: { required: () => true },
  claims: { openid: ["sub"], profile: ["org", "groups"], email: ["email"] },
  // Otherwise only the userinfo endpoint has the claims of a scope.
  conformIdTokenClaims: false,
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...people[sub] }) }),
  renderError: (context, error) => Object.assign(context, { body: error }),
});
provider.proxy = true;

async function logIn(request, response) {
  if (request.method === "GET") return response.setHeader("Content-Type", "text/html").end(FORM);
  const accountId = new URLSearchParams(await text(request)).get("user");
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

const serve = provider.callback();
const server = createServer((request, response) =>
  (request.url.startsWith("/interaction/") ? logIn : serve)(request, response),
);
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
