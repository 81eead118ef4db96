"""A certificate authority for tests, and clients that call a host by name at an address of their choice."""

import base64
import secrets
import socket
import ssl
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from harness import web
from harness.waiting import PATIENCE

ELLIPTIC = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256")
RSA = ("-newkey", "rsa:2048")


@dataclass
class Pair:
    """In PEM."""

    chain: str
    key: str
    serial: int

    def secret(self, name: str, namespace: str | None = None) -> dict:
        texts = {"tls.crt": self.chain, "tls.key": self.key}
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name, **({"namespace": namespace} if namespace else {})},
            "type": "kubernetes.io/tls",
            "data": {key: base64.b64encode(text.encode()).decode() for key, text in texts.items()},
        }


class Authority:
    def __init__(self, folder: Path):
        self.folder = folder
        self.file, self._key = folder / "ca.crt", folder / "ca.key"
        usage = ("-addext", "keyUsage=critical,keyCertSign")
        _certify(self.file, self._key, *ELLIPTIC, "-subj", "/CN=test authority", "-days", "3650", *usage)

    def issue(self, *hosts: str, days: int = 90, key_type: Sequence[str] = ELLIPTIC) -> Pair:
        serial = secrets.randbits(62) + 1
        chain, key = self.folder / f"{serial}.crt", self.folder / f"{serial}.key"
        _certify(
            chain,
            key,
            *key_type,
            *("-CA", self.file, "-CAkey", self._key),
            *("-subj", "/O=test", "-days", str(days), "-set_serial", str(serial)),
            *("-addext", "basicConstraints=critical,CA:FALSE"),
            *("-addext", "subjectAltName=" + ",".join(f"DNS:{host}" for host in hosts)),
        )
        return Pair(chain.read_text(), key.read_text(), serial)

    def context(self, alpn: Sequence[str] = ("http/1.1",)) -> ssl.SSLContext:
        """Trusts this authority alone."""
        context = ssl.create_default_context(cafile=self.file)
        context.set_alpn_protocols(alpn)
        return context


def _certify(certificate: Path, key: Path, *options: str | Path) -> None:
    command = ["openssl", "req", "-x509", "-nodes", "-out", certificate, "-keyout", key, *options]
    subprocess.run(command, check=True, capture_output=True)


def socket_address(address: str) -> tuple[str, int]:
    """Of a URL, or of HOST:PORT."""
    parts = urlsplit(address if "//" in address else f"//{address}")
    return parts.hostname, parts.port


def connect(address: str, host: str | None, context: ssl.SSLContext, **options) -> ssl.SSLSocket:
    """Shakes hands at `address`, asking for `host`."""
    with socket.create_connection(socket_address(address), PATIENCE) as plain:
        return context.wrap_socket(plain, server_hostname=host, **options)


def served_serial(address: str, host: str, context: ssl.SSLContext) -> int | None:
    """That of the certificate which a new connection gets, or None if the handshake fails."""
    try:
        with connect(address, host, context) as secured:
            return int(secured.getpeercert()["serialNumber"], 16)
    except ssl.SSLError:
        return None


def connection(address: str, host: str, context: ssl.SSLContext) -> web.Connection:
    """One that is kept alive. If the server closes it, the next request fails."""
    made = web.Connection(f"https://{host}", context)
    made.http.sock, made.http.auto_open = connect(address, host, context), False
    return made


def get(address: str, host: str, path: str, context: ssl.SSLContext, **details) -> web.Reply:
    """Whatever the status is."""
    with connection(address, host, context) as once:
        return once.request(path, **details)
