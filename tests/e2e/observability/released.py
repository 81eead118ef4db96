"""A function or a Service that is released again and again through hearth's commands."""

import json
import subprocess
from pathlib import Path

from harness import Server, web
from harness.kubernetes import FISSION


class Released:
    def __init__(self, server: Server, name: str, folder: Path):
        self.server, self.name, self.file = server, name, folder / "app.py"
        self.canary, self.url = f"{name}-canary", ""

    def deploy(self, reply: str, *flags: str, check: bool = True) -> subprocess.CompletedProcess:
        """`reply` is a Python expression."""
        self.file.write_text(f"import os\n\n\ndef main():\n    return {reply}\n")
        return self.deploy_as(self.file, *flags, check=check)

    def deploy_as(self, *arguments: str | Path, check: bool = True) -> subprocess.CompletedProcess:
        result = self.server.run("deploy", *arguments, "--name", self.name, check=check)
        self.url = result.stdout.strip() or self.url
        return result

    def run(self, command: str, *arguments: str, check: bool = True) -> subprocess.CompletedProcess:
        return self.server.run(command, self.name, *arguments, check=check)

    def refusal(self, command: str, *arguments: str) -> str:
        result = self.run(command, *arguments, check=False)
        assert result.returncode == 1, result
        return result.stderr

    def history(self) -> dict:
        return json.loads(self.run("history", "-o", "json").stdout)

    def changes(self) -> dict[str, str]:
        return {it["id"]: it["change"] for it in self.history()["versions"]}

    def shares(self, command: str = "traffic", *arguments: str) -> dict[str, int]:
        """As they are after the command."""
        versions = json.loads(self.run(command, *arguments, "-o", "json").stdout)["versions"]
        return {it["id"]: it["percent"] for it in versions}

    def answers(self, count: int = 1) -> set[str]:
        with web.Connection(self.url) as connection:
            return {connection.request().text for _ in range(count)}

    def objects(self, plural: str) -> list[str]:
        """The names of those of Fission's that are its own."""
        names = self.server.kubernetes().names(f"{FISSION}/{plural}")
        return [name for name in names if name.startswith(self.name)]

    def patch(self, **spec) -> None:
        self.server.kubernetes().call("PATCH", f"{FISSION}/functions/{self.name}", {"spec": spec})

    def spec(self) -> dict:
        return self.server.kubernetes().call("GET", f"{FISSION}/functions/{self.name}")["spec"]
