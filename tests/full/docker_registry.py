"""Runs Debian's docker-registry on loopback, and a token server that it trusts."""

import base64
import contextlib
import json
import os
import re
import shutil
import subprocess
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from harness import wait_until, web
from harness.images import Blob
from harness.origin import Handler, Origin, reply
from harness.registry import basic

LOGIN = "ada:correct-horse"
HTPASSWD = "ada:$2b$04$abcdefghijklmnopqrstuuPoaPXzWjiVz4HaNq2LJXksWbO79E.S6\n"
SERVICE, ISSUER = "test registry", "test tokens"


@contextlib.contextmanager
def docker_registry(storage: Path, folder: Path, **settings: dict) -> Iterator[str]:
    """Yields its address."""
    binary = shutil.which(os.environ.get("DOCKER_REGISTRY", "docker-registry"))
    assert binary, "docker-registry was not found; run scripts/test --full, or set DOCKER_REGISTRY"
    places = {"storage": {"filesystem": {"rootdirectory": str(storage)}}, "http": {"addr": "127.0.0.1:0"}}
    config, log = folder / "registry.yml", folder / "registry.log"
    config.write_text(json.dumps({"version": 0.1, **places, **settings}))
    with (
        log.open("w") as out,
        subprocess.Popen([binary, "serve", config], stdout=out, stderr=out, env={}) as it,
    ):
        try:
            found = wait_until(lambda: re.search(r"listening on ([\d.:\[\]]+)", log.read_text()) or it.poll())
            assert it.poll() is None, log.read_text()
            yield found[1]
        finally:
            it.kill()


def push(address: str, repository: str, top: Blob, tag: str = "latest") -> None:
    base = f"http://{address}/v2/{repository}"
    for blob in top.with_all_parts():
        if blob.parts:
            url, media_type = f"{base}/manifests/{tag if blob is top else blob.digest}", blob.media_type
        else:
            upload = web.request(f"{base}/blobs/uploads/", "POST").headers["Location"]
            url, media_type = f"{upload}&digest={blob.digest}", "application/octet-stream"
        answer = web.request(url, "PUT", body=blob.content, headers={"Content-Type": media_type})
        assert answer.status == 201, answer


class TokenServer(Origin):
    """Lets anybody pull from `public/`, and who knows the login also from `private/`."""

    def __init__(self, folder: Path):
        super().__init__()
        self.key, self.certificate = folder / "key.pem", folder / "certificate.pem"
        request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=tokens"]
        subprocess.run([*request, "-keyout", self.key, "-out", self.certificate], check=True)
        self.realm = self.put("/token", self._answer)

    def trust(self) -> dict:
        """The registry's `auth` setting."""
        bundle = str(self.certificate)
        return {
            "token": {"realm": self.realm, "service": SERVICE, "issuer": ISSUER, "rootcertbundle": bundle}
        }

    def _answer(self, handler: Handler) -> None:
        query, login = parse_qs(urlsplit(handler.path).query), handler.headers["Authorization"]
        if login not in (None, basic(LOGIN)):
            return reply(handler, 401)
        kind, repository, _ = query["scope"][0].split(":")
        is_open = repository.startswith(("public/", "private/") if login else "public/")
        now = int(time.time())
        claims = {"iss": ISSUER, "aud": query["service"][0], "nbf": now - 60, "exp": now + 600}
        claims["jti"] = str(uuid.uuid4())
        claims["access"] = [{"type": kind, "name": repository, "actions": ["pull"] if is_open else []}]
        reply(handler, 200, json.dumps({"token": self._sign(claims)}).encode())

    def _sign(self, claims: dict) -> str:
        def encoded(content: bytes) -> bytes:
            return base64.urlsafe_b64encode(content).rstrip(b"=")

        head = {
            "typ": "JWT",
            "alg": "RS256",
            "x5c": ["".join(self.certificate.read_text().splitlines()[1:-1])],
        }
        signed = b".".join(encoded(json.dumps(part).encode()) for part in (head, claims))
        signature = subprocess.check_output(["openssl", "dgst", "-sha256", "-sign", self.key], input=signed)
        return (signed + b"." + encoded(signature)).decode()
