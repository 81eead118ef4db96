"""A web server on loopback that stands in for a package index, an npm registry and a host of archives."""

import base64
import collections
import contextlib
import http.server
import json
import os
import threading
from collections.abc import Callable
from urllib.parse import urlsplit

from harness.paths import tarred, zipped
from harness.waiting import PATIENCE

Handler = http.server.BaseHTTPRequestHandler


class Origin(http.server.ThreadingHTTPServer):
    """With `login` (`user:password`), it serves packages only to those who know that."""

    daemon_threads = True

    def __init__(self, login: str = "", host: str = "127.0.0.1"):
        super().__init__((host, 0), _Handler)
        self.address = f"{host}:{self.server_address[1]}"
        self.url, self.login = f"http://{self.address}", login
        # A path's content, or a function that answers.
        self.paths: dict[str, bytes | Callable[[Handler], None]] = {}
        self.hits: collections.Counter[str] = collections.Counter()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()

    def settings(self) -> dict[str, str]:
        """Variables that send a server's builds here, and to no index that this machine is set up for."""
        login = f"{self.login}@" if self.login else ""
        own = {"PIP_INDEX_URL": f"http://{login}{self.address}/pip", "npm_config_registry": f"{self.url}/npm"}
        if self.login:
            own[f"npm_config_//{self.address}/npm/:_auth"] = base64.b64encode(self.login.encode()).decode()
        inherited = [name for name in os.environ if name.lower().startswith(("pip_", "npm_config_"))]
        return dict.fromkeys(inherited, "") | own | {"no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1"}

    def put(self, path: str, content: bytes | Callable[[Handler], None]) -> str:
        self.paths[path] = content
        return self.url + path

    def hold(self, path: str) -> threading.Event:
        """Requests for `path` wait until the event is set."""
        released = threading.Event()
        self.put(path, lambda handler: reply(handler, 200 if released.wait(PATIENCE) else 504))
        return released

    def publish_wheel(self, name: str, version: str, code: str) -> None:
        file, content = wheel(name, version, code)
        self.put(f"/pip/{name}/{file}", content)
        self.put(f"/pip/{name}/", f'<!DOCTYPE html><a href="{file}">{file}</a>'.encode())

    def publish_module(self, name: str, version: str, code: str, **fields: object) -> None:
        about = {"name": name, "version": version, **fields}
        tarball = tarred({"package/package.json": json.dumps(about), "package/index.js": code}, "gz")
        release = about | {"dist": {"tarball": self.put(f"/npm/{name}/-/{name}.tgz", tarball)}}
        listing = {"name": name, "dist-tags": {"latest": version}, "versions": {version: release}}
        self.put(f"/npm/{name.replace('/', '%2f')}", json.dumps(listing).encode())


def wheel(name: str, version: str, code: str) -> tuple[str, bytes]:
    """The file's name and content."""
    about = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": code,
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{about}/RECORD": "",
    }
    return f"{name}-{version}-py3-none-any.whl", zipped(files)


def reply(handler: Handler, status: int, body: bytes = b"", **headers: str) -> None:
    with contextlib.suppress(ConnectionError):
        handler.send_response(status)
        for name, value in ({"Content_Type": "text/html", "Content_Length": len(body)} | headers).items():
            handler.send_header(name.replace("_", "-"), str(value))
        handler.end_headers()
        if handler.command != "HEAD":
            handler.wfile.write(body)


class _Handler(Handler):
    server: Origin

    def do_GET(self) -> None:
        path, login = urlsplit(self.path).path, self.server.login
        self.server.hits[path] += 1
        content = self.server.paths.get(path)
        expected = f"Basic {base64.b64encode(login.encode()).decode()}"
        if login and path.startswith(("/pip", "/npm")) and self.headers["Authorization"] != expected:
            reply(self, 401)
        elif callable(content):
            content(self)
        else:
            reply(self, 404 if content is None else 200, content or b"")

    do_HEAD = do_CONNECT = do_GET

    def log_message(self, *_: object) -> None:
        pass
