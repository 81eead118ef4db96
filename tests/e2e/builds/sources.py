"""Source packages, and what tests ask about them."""

import base64
import json
from dataclasses import dataclass

from harness import Server, manifests, wait_until, web
from harness.kubernetes import FISSION
from harness.origin import Origin
from harness.paths import Files, zipped

PASSWORD = "correct-horse-battery-staple"
LOGIN = f"operator:{PASSWORD}"
COPY = "cp -r $SRC_PKG $DEPLOY_PKG"
GREETING_CODE = "TEXT = 'from a dependency'"

# Each answers with what its dependency says.
PROJECTS = {
    "python": {
        "requirements.txt": "greeting==1.0\n",
        "main.py": "import greeting\n\n\ndef main():\n    return greeting.TEXT\n",
    },
    "node": {
        "package.json": json.dumps({"dependencies": {"greeting": "1.0.0"}}),
        "index.js": "module.exports = async () => ({ status: 200, body: require('greeting') });",
    },
}

# Answers with the file that its build has written.
READER = """
    import pathlib

    def main():
        return pathlib.Path(__file__).with_name("made").read_text().strip()
"""


def publish(origin: Origin) -> None:
    origin.publish_wheel("greeting", "1.0", GREETING_CODE)
    origin.publish_module("greeting", "1.0.0", "module.exports = 'from a dependency';")


def literal(code: bytes | Files) -> dict:
    return {"literal": base64.b64encode(code if isinstance(code, bytes) else zipped(code)).decode()}


def script(*lines: str) -> Files:
    """A Python function whose `build.sh` runs `lines`, which are to write the file `made`."""
    return {"main.py": READER, "build.sh": "\n".join(["#!/bin/sh", "set -e", *lines, COPY, ""])}


@dataclass
class Source:
    """An Environment with a builder, a Package, a Function and a route, all of one name."""

    server: Server
    origin: Origin
    name: str

    def objects(self, code: bytes | Files | None, language="python", entrypoint="", builder=None, **spec):
        """`spec` is the Package's. If the code has a `build.sh`, that is the command."""
        if code is not None:
            has_script = isinstance(code, dict) and "build.sh" in code
            spec = {"source": literal(code), "buildcmd": "./build.sh" if has_script else ""} | spec
        package = manifests.package(self.name, self.name, "")
        package["spec"] = {"environment": {"name": self.name}, **spec}
        builder = {"image": f"fission/{language}-builder", "command": "build", **(builder or {})}
        environment = manifests.environment(self.name, language, builder=builder, poolsize=0)
        function = manifests.function(self.name, self.name, entrypoint=entrypoint)
        return [environment, package, function, manifests.trigger(self.name)]

    def apply(self, *args, **options) -> str:
        """Returns the function's answer."""
        self.server.apply(*self.objects(*args, **options))
        return self.answer()

    def refusal(self, *args, **options) -> str:
        result = self.server.apply(*self.objects(*args, **options), check=False)
        assert result.returncode == 1, result.stderr
        return result.stderr

    def create(self, *args, **options) -> None:
        """As kubectl would: without waiting."""
        for it in self.objects(*args, **options):
            self.server.kubernetes().call("POST", f"{FISSION}/{it['kind'].lower()}s", it)

    def answer(self) -> str:
        return web.get(f"{self.server.gateway}/{self.name}").text

    def wait_for_answer(self, text: str) -> None:
        wait_until(lambda: web.request(f"{self.server.gateway}/{self.name}").text == text)

    def call(self, method: str, content: dict | None = None, part: str = "") -> dict:
        return self.server.kubernetes().call(method, f"{FISSION}/packages/{self.name}{part}", content)

    def status(self) -> dict:
        return self.call("GET").get("status", {})

    def wait_for_status(self, buildstatus: str) -> dict:
        return wait_until(lambda: (it := self.status()).get("buildstatus") == buildstatus and it)

    def visit(self, path: str = "") -> str:
        """A script's line that calls the origin: to be counted, or to wait there."""
        self.origin.paths.setdefault(f"/{self.name}{path}", b"")
        url = f"{self.origin.url}/{self.name}{path}"
        return f"python3 -c 'import urllib.request as it; it.urlopen(\"{url}\")'"

    def builds(self) -> int:
        """How many have run the line `visit()`."""
        return self.origin.hits[f"/{self.name}"]
