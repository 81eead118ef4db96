"""A certificate authority of a broker's own, and what it signs."""

import subprocess
from pathlib import Path

NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]


class Certificates:
    """Paths of PEM files. `certificate` suits a server at `host`, and also a client."""

    def __init__(self, folder: Path, host: str = "127.0.0.1"):
        self.authority, authority_key = folder / "authority.pem", folder / "authority-key.pem"
        self.certificate, self.key = folder / "certificate.pem", folder / "key.pem"
        _issue(f"authority of {folder.name}", self.authority, authority_key)
        _issue(
            "broker",
            self.certificate,
            self.key,
            *("-CA", self.authority, "-CAkey", authority_key),
            *("-addext", f"subjectAltName=IP:{host},DNS:localhost"),
            *("-addext", "basicConstraints=critical,CA:FALSE"),
        )


def _issue(subject: str, certificate: Path, key: Path, *options: str | Path) -> None:
    command = ["openssl", "req", "-x509", "-subj", f"/CN={subject}", *NEW_KEY, *options]
    subprocess.run([*command, "-out", certificate, "-keyout", key], check=True, capture_output=True)
