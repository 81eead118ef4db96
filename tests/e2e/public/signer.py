"""Keys and JSON Web Tokens, made by Node's crypto module, which shares no code with hearth's."""

import base64
import hashlib
import hmac
import json
import subprocess
import time

from harness import PATIENCE

ISSUER, AUDIENCE = "https://issuer.example", "shop"
KINDS = {
    "RS256": ["rsa", {"modulusLength": 2048}],
    "ES256": ["ec", {"namedCurve": "P-256"}],
    "ES384": ["ec", {"namedCurve": "P-384"}],
    "EdDSA": ["ed25519", {}],
}
GENERATE = """
const { publicKey, privateKey } = crypto.generateKeyPairSync(...given);
const pem = (key, type) => key.export({ type, format: "pem" });
return [pem(privateKey, "pkcs8"), pem(publicKey, "spki"), publicKey.export({ format: "jwk" })];
"""
SIGN = """
const [key, hash, text] = given;
return crypto.sign(hash, Buffer.from(text), { key, dsaEncoding: "ieee-p1363" }).toString("base64url");
"""


def _node(code: str, given: list):
    call = f"((crypto, given) => {{{code}}})(require('crypto'), {json.dumps(given)})"
    program = f"console.log(JSON.stringify({call}))"
    return json.loads(subprocess.check_output(["node"], input=program, text=True, timeout=PATIENCE))


def encoded(content: bytes) -> str:
    return base64.urlsafe_b64encode(content).decode().rstrip("=")


def unsigned(header: dict, **changes) -> str:
    """A token's first two parts. A claim that is changed to None is left out."""
    claims = {"iss": ISSUER, "aud": AUDIENCE, "sub": "ada", "exp": int(time.time()) + 600} | changes
    claims = {name: value for name, value in claims.items() if value is not None}
    return ".".join(encoded(json.dumps(part).encode()) for part in (header, claims))


def with_secret(secret: str, **changes) -> str:
    text = unsigned({"alg": "HS256"}, **changes)
    return f"{text}.{encoded(hmac.digest(secret.encode(), text.encode(), hashlib.sha256))}"


class Signer:
    def __init__(self, algorithm: str = "ES256", name: str = "first"):
        self.algorithm, self.name = algorithm, name
        self._private, self.pem, jwk = _node(GENERATE, KINDS[algorithm])
        self.key_set = json.dumps({"keys": [jwk | {"kid": name}]})

    def token(self, **changes) -> str:
        text = unsigned({"alg": self.algorithm, "kid": self.name}, **changes)
        digest = None if self.algorithm == "EdDSA" else f"sha{self.algorithm[2:]}"
        return f"{text}.{_node(SIGN, [self._private, digest, text])}"
