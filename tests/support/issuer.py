"""An OpenID provider on loopback, which signs in whoever comes as `Issuer.visitor`.

As a program it prints its address, and takes the visitor's claims as JSON in its argument.
"""

import base64
import hashlib
import json
import secrets
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

KEYS = {
    "RSA": lambda: rsa.generate_private_key(65537, 2048),
    "ES256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "ES384": lambda: ec.generate_private_key(ec.SECP384R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate,
}


class Issuer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.keys = {}
        self.add_key("first")
        self.visitor = {"sub": "ana"}
        self.lifetime = 3600
        self.audience = None
        self.is_down = False
        # The provider whose documented habits it has: "entra" or "keycloak".
        self.like = None
        self.paths = []
        self.grants = {}
        self.issued = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add_key(self, name, algorithm="ES256"):
        self.keys[name] = (KEYS.get(algorithm, KEYS["RSA"])(), algorithm)

    def sign(self, key="first", **claims):
        """A claim that is None is left out."""
        claims = {"iss": self.url, "exp": int(time.time()) + self.lifetime} | claims
        claims = {name: value for name, value in claims.items() if value is not None}
        private, algorithm = self.keys[key]
        return jwt.encode(claims, private, algorithm, {"kid": key})

    def metadata(self):
        routes = ["authorization", "token", "registration"]
        return (
            {f"{route}_endpoint": f"{self.url}/{route}" for route in routes}
            | {
                "issuer": self.url,
                "jwks_uri": f"{self.url}/keys",
                "response_types_supported": ["code"],
            }
            | ({} if self.like == "entra" else {"code_challenge_methods_supported": ["S256"]})
        )

    def public_keys(self):
        return [
            jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), True) | {"kid": name}
            for name, (key, algorithm) in self.keys.items()
        ]

    def grant(self, form):
        """A code or a refresh token is good once."""
        asked = self.grants.pop(form.get("code") or form.get("refresh_token"), None)
        proof = hashlib.sha256(form.get("code_verifier", "").encode()).digest()
        proof = base64.urlsafe_b64encode(proof).rstrip(b"=").decode()
        bound = ["client_id", "resource"] + ["redirect_uri"] * ("code" in form)
        if not asked or any(asked.get(name) != form.get(name) for name in bound):
            return 400, {"error": "invalid_grant"}
        if "code" in form and proof != asked["code_challenge"]:
            return 400, {"error": "invalid_grant"}
        if self.like == "entra" and "resource" in form:
            return 400, {"error": "invalid_request"}
        hidden = {"realm_access": None} if self.like == "keycloak" else {}
        refresh = secrets.token_hex()
        self.grants[refresh] = asked
        self.issued.append(
            self.sign(
                aud=form.get("resource", self.audience), scope=asked.get("scope"), **self.visitor
            )
        )
        return 200, {
            "token_type": "Bearer",
            "access_token": self.issued[-1],
            "id_token": self.sign(aud=form["client_id"], **self.visitor | hidden),
            "refresh_token": refresh,
            "expires_in": self.lifetime,
        }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer, (_, _, path, query, _) = self.server, urlsplit(self.path)
        issuer.paths.append(path)
        if issuer.is_down:
            self.answer(503, {})
        elif path == "/.well-known/openid-configuration":
            self.answer(200, issuer.metadata())
        elif path == "/keys":
            self.answer(200, {"keys": issuer.public_keys()})
        elif path == "/authorization":
            asked, code = dict(parse_qsl(query)), secrets.token_hex()
            issuer.grants[code] = asked
            back = urlencode({"code": code, "state": asked["state"], "iss": issuer.url})
            self.answer(302, {}, Location=f"{asked['redirect_uri']}?{back}")
        else:
            self.answer(404, {})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        form, basic = dict(parse_qsl(body)), self.headers["Authorization"]
        if self.path == "/registration":
            self.answer(201, json.loads(body) | {"client_id": secrets.token_hex(8)})
        elif basic and "client_id" in form:
            # As Okta does.
            self.answer(401, {"error": "invalid_request"})
        else:
            if basic:
                form["client_id"] = base64.b64decode(basic.split()[1]).decode().partition(":")[0]
            self.answer(*self.server.grant(form))

    def answer(self, status, document, **headers):
        body = json.dumps(document).encode()
        self.send_response(status)
        headers |= {"Content-Type": "application/json", "Content-Length": len(body)}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    with Issuer() as server:
        server.visitor = json.loads(sys.argv[1])
        server.like = "keycloak" if "realm_access" in server.visitor else None
        print(server.url, flush=True)
        sys.stdin.read()
