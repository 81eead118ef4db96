"""What a data folder in these tests holds, and how to see that a server still serves it.

The folders of earlier formats were filled by `fill`, so `check` must keep passing for what they hold.
"""

import base64
import hashlib
import json
from pathlib import Path

from e2e.containers.boxes import Box, mount
from harness import Server, apps, images, knative, kubeless, manifests, wait_until, web
from harness.kubernetes import CORE
from harness.paths import zipped

PASSWORD = "kept-password-7f3a91c2e5d8b604"
FORMER_PASSWORD = "former-password-1c9e44b7a2f0d653"
NOTES_IMAGE = "dev.local/notes:1"
SHOP = """
    import pathlib

    def main():
        print("the shop was called")
        return "{version} " + pathlib.Path("/secrets/default/db/password").read_text()
"""


def secret(password: str) -> dict:
    """As `kubectl apply` writes it, with the value a second time in an annotation."""
    plain = manifests.secret("db", password=password)
    applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(plain)}
    return plain | {"metadata": plain["metadata"] | {"annotations": applied}}


def fill(server: Server) -> None:
    api = server.kubernetes()
    api.call("POST", f"{CORE}/secrets", secret(FORMER_PASSWORD))
    api.call("PUT", f"{CORE}/secrets/db", secret(PASSWORD))
    for version in ("first", "second"):
        mounted = {"secrets": [{"name": "db"}], "entrypoint": "main.main"}
        environment, package, *rest = manifests.routed_function("shop", "python", "", **mounted)
        package["spec"]["deployment"] = server.upload(zipped({"main.py": SHOP.format(version=version)}))
        server.apply(environment, package, *rest)
    web.get(f"{server.gateway}/shop")

    apps.load(server, NOTES_IMAGE, images.image(images.tar_of({"notes": "kept"})))
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "kept"}}
    claim["spec"] = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Mi"}}}
    from_secret = {"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}
    container = knative.container(
        apps.load(server), volumeMounts=[mount("kept", "/data"), mount("db", "/db")]
    )
    volumes = [
        {"name": "kept", "persistentVolumeClaim": {"claimName": "kept"}},
        {"name": "db", "secret": {"secretName": "db"}},
    ]
    server.apply(
        claim,
        knative.service("box", container | {"env": [from_secret]}, volumes=volumes),
        kubeless.function("greeter", "python", kubeless.returning("python", "'hello'")),
        kubeless.http_trigger("greeter", host_name="greeter.example"),
    )
    Box(server, "box").do("write", "/data/note", "on the volume")
    wait_until(lambda: list(server.data_dir.glob("state/logs/*/default/shop/*.jsonl")))


def check(server: Server) -> None:
    assert web.get(f"{server.gateway}/shop").text == f"second {PASSWORD}"
    assert web.get(server.gateway, headers={"Host": "greeter.example"}).text == "hello"
    assert NOTES_IMAGE in images.stored(server)
    box = Box(server, "box")
    wait_until(lambda: box.request("self").status == 200)
    assert box.do("read", "/db/password") == box.env()["PASSWORD"] == PASSWORD
    box.do("write", "/data/note", ", still")
    assert box.do("read", "/data/note") == "on the volume, still"
    server.run("rollback", "shop")
    assert web.get(f"{server.gateway}/shop").text == f"first {PASSWORD}"


def files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]


def reveals_a_password(content: bytes) -> bool:
    """Base64 has three spellings of a text, by where in a longer one it starts."""
    passwords = [it.encode() for it in (PASSWORD, FORMER_PASSWORD)]
    encoded = [base64.b64encode(it[skipped:])[:-4] for it in passwords for skipped in range(3)]
    return any(spelling in content for spelling in passwords + encoded)


def files_with_a_password(folder: Path) -> list[Path]:
    return [path for path in files_in(folder) if reveals_a_password(path.read_bytes())]


def fingerprint(folder: Path) -> dict[str, tuple]:
    """Differs if anything in the folder was made, removed or written to."""

    def of(path: Path) -> tuple:
        about = path.lstat()
        content = hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
        return about.st_mode, about.st_mtime_ns, content

    return {str(path.relative_to(folder)): of(path) for path in folder.rglob("*")}
