"""An OpenID Connect provider on loopback, which signs in whoever `claims` describes."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey

from dashboard.launch import LOOPBACK

CLIENT = "fundusgap-test"


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__((LOOPBACK, 0), Handler)
        self.address = f"http://{LOOPBACK}:{self.server_port}"
        self.key, self.claims, self.nonce = RSAKey.generate_key(2048, {"kid": "only"}), {}, None


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, asked = self.server, urlsplit(self.path)
        if asked.path == "/authorize":
            query = dict(parse_qsl(asked.query))
            provider.nonce = query["nonce"]
            self.send_response(302)
            self.send_header("Location", f"{query['redirect_uri']}?{urlencode({'code': 'c', 'state': query['state']})}")
            self.end_headers()
        elif asked.path == "/keys":
            self.answer({"keys": [provider.key.as_dict(private=False)]})
        else:
            paths = {
                "issuer": "",
                "authorization_endpoint": "/authorize",
                "token_endpoint": "/token",
                "jwks_uri": "/keys",
            }
            self.answer({name: provider.address + path for name, path in paths.items()})

    def do_POST(self):
        provider, now = self.server, int(time.time())
        self.rfile.read(int(self.headers["Content-Length"]))
        about = {
            "iss": provider.address,
            "aud": CLIENT,
            "sub": "1",
            "iat": now,
            "exp": now + 600,
            "nonce": provider.nonce,
        }
        token = jwt.encode({"alg": "RS256", "kid": "only"}, about | provider.claims, provider.key)
        self.answer({"access_token": "a", "token_type": "Bearer", "id_token": token})

    def answer(self, content):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


@contextmanager
def openid_provider():
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        yield provider
        provider.shutdown()
