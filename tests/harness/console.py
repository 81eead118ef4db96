"""The console's login, and its API as the page calls it."""

import contextlib
import json
import subprocess
from collections.abc import Iterator
from urllib.parse import parse_qs, urlsplit

from harness import web
from harness.server import Server


@contextlib.contextmanager
def login_link(server: Server) -> Iterator[str]:
    """For a cluster, the command serves the console until the block ends."""
    command = subprocess.Popen(server.command("console"), env=server.env, stdout=subprocess.PIPE, text=True)
    with command:
        try:
            link = command.stdout.readline().strip()
            assert link, f"hearth console exited with {command.wait()}"
            yield link
        finally:
            command.kill()


class Console:
    def __init__(self, link: str):
        parts = urlsplit(link)
        self.origin, self.code = f"http://{parts.netloc}", parse_qs(parts.fragment)["login"][0]
        self.session = ""

    def log_in(self) -> "Console":
        self.session = self.call("login", {"code": self.code})["session"]
        return self

    def request(self, path: str, body: dict | None = None, **headers: str) -> web.Reply:
        """With a body, it is a POST."""
        usual = {"Authorization": f"Bearer {self.session}", "Content-Type": "application/json"}
        method, content = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        return web.request(f"{self.origin}/console/api/{path}", method, body=content, headers=usual | headers)

    def call(self, path: str, body: dict | None = None):
        reply = self.request(path, body)
        assert reply.status == 200, reply
        return reply.json()
