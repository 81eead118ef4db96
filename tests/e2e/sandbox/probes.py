"""The test's end of the functions in `functions/`."""

import json
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import Server, manifests, processes, wait_until

FUNCTIONS = Path(__file__).parent / "functions"
SOURCES = {"python": FUNCTIONS / "probe.py", "node": FUNCTIONS / "probe.js"}
COMMENT_SIGNS = {"python": "#", "node": "//"}

UNREADABLE = {"ENOENT", "EACCES"}
# The relay accepts a connection before it knows the outcome, so its refusals are resets.
UNREACHABLE = {"ECONNREFUSED", "ECONNRESET", "EPIPE"}


def canary() -> str:
    return f"canary-{secrets.token_hex(8)}"


@dataclass
class Probe:
    server: Server
    name: str
    # Found in this function's code and in no other's.
    code_canary: str

    @classmethod
    def serve_each_language(cls, server: Server, name: str, *others: dict, **spec) -> dict[str, "Probe"]:
        return {it: cls.serve(server, f"{name}-{it}", it, *others, **spec) for it in SOURCES}

    @classmethod
    def serve(cls, server: Server, name: str, language: str, *others: dict, **spec) -> "Probe":
        """A probe has one instance. Those of a language share an Environment, and so a pool."""
        code_canary = canary()
        code = f"{SOURCES[language].read_text()}{COMMENT_SIGNS[language]} {code_canary}\n"
        server.apply(
            *others,
            manifests.environment(language, language),
            manifests.package(name, language, code),
            manifests.function(name, language, concurrency=1, retainPods=1, **spec),
            manifests.trigger(name),
        )
        return cls(server, name, code_canary)

    def attempt(self, action: str, *arguments: object) -> dict:
        """Goes through `hearth invoke`, which can follow the server into a network namespace."""
        order = json.dumps([action, *arguments], default=str)
        return json.loads(self.server.run("invoke", self.name, "--data", order).stdout)

    def do(self, action: str, *arguments: object) -> Any:
        __tracebackhide__ = True
        outcome = self.attempt(action, *arguments)
        assert "error" not in outcome, f"{action}{arguments} failed: {outcome['error']}"
        return outcome["value"]

    def error(self, action: str, *arguments: object) -> str:
        __tracebackhide__ = True
        outcome = self.attempt(action, *arguments)
        assert "error" in outcome, f"{action}{arguments} succeeded: {outcome['value']!r}"
        return outcome["error"]

    def fetch(self, url: str, **options: object) -> dict:
        return self.do("fetch", url, options)

    def fetch_error(self, url: str, **options: object) -> str:
        return self.error("fetch", url, options)

    def allowed_system_calls(self) -> list[str]:
        return json.loads(self.do("run", "python3", "-c", (FUNCTIONS / "system_calls.py").read_text()))

    def detach_child(self) -> processes.Process:
        """Has it start a process in a session of its own, and finds that process on the host."""
        title = canary()
        self.do("detach", title)
        [child] = wait_until(lambda: [it for it in self.server.descendants() if title in it.command])
        return child

    def host_process(self) -> processes.Process:
        return processes.find(self.detach_child().parent)
