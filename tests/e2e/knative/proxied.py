"""Services for the tests of what happens to a request on its way to a container, and clients for them."""

import json
import socket
import subprocess
from dataclasses import dataclass
from urllib.parse import urlsplit

from e2e.knative.space import Space
from harness import PATIENCE, knative, wait_until

# Node has the only HTTP/2 client among the languages that the tests need anyway.
HTTP2_CLIENT = """
const [origin, headers, body, trailers] = JSON.parse(process.argv[1]);
const session = require("node:http2").connect(origin);
const stream = session.request(headers, { endStream: body === null, waitForTrailers: !!trailers });
const reply = { body: "", trailers: {} };
stream.on("wantTrailers", () => stream.sendTrailers(trailers));
stream.on("response", (it) => (reply.headers = it));
stream.on("data", (it) => (reply.body += it));
stream.on("trailers", (it) => (reply.trailers = it));
stream.on("close", () => {
  console.log(JSON.stringify({ ...reply, streams: session.remoteSettings.maxConcurrentStreams }));
  session.close();
});
if (body !== null) stream.end(body);
"""


def over_http2(
    url: str, headers: dict | None = None, body: str | None = None, trailers: dict | None = None
) -> dict:
    parts = urlsplit(url)
    path = url.removeprefix(f"http://{parts.netloc}") or "/"
    head = {":authority": parts.netloc, ":path": path, **(headers or {})}
    arguments = json.dumps([f"http://127.0.0.1:{parts.port}", head, body, trailers])
    command = ["node", "-e", HTTP2_CLIENT, arguments]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, timeout=PATIENCE, check=True).stdout)


def manifest(name: str, port_name: str = "", greeting: str = "hello", **spec) -> dict:
    ports = [{"containerPort": 8080, **({"name": port_name} if port_name else {})}]
    return knative.service(name, knative.container(env={"GREETING": greeting}, ports=ports), **spec)


@dataclass
class Proxied:
    space: Space
    name: str

    @classmethod
    def serve(cls, space: Space, name: str = "it", port_name: str = "", **spec) -> "Proxied":
        space.serve(manifest(name, port_name, **spec))
        return cls(space, name)

    @property
    def url(self) -> str:
        return self.space.url(self.name)

    @property
    def authority(self) -> str:
        return urlsplit(self.url).netloc

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", urlsplit(self.url).port), PATIENCE)

    def open(self, request_line: str, *headers: str) -> socket.socket:
        """Sends the head of an HTTP/1.1 request."""
        connection = self.connect()
        lines = [f"{request_line} HTTP/1.1", f"Host: {self.authority}", *headers, "", ""]
        connection.sendall("\r\n".join(lines).encode())
        return connection

    def logs(self) -> str:
        return self.space.server.logs(self.name, self.space.name)

    def await_log(self, text: str) -> None:
        wait_until(lambda: text in self.logs())


def read_until(connection: socket.socket, end: bytes) -> bytes:
    received = b""
    while not received.endswith(end):
        byte = connection.recv(1)
        assert byte, f"the connection ended after {received!r}"
        received += byte
    return received
