"""Sends one request to hearth and to a reference server in Python, and compares the replies."""

import ast
import contextlib
import http.client
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

SERVERS_OWN_HEADERS = {"date", "server", "connection", "transfer-encoding"}
REQUEST_IDS = {"x-fission-request-id", "x-request-id"}

JSON = ("Content-Type", "application/json")
FORM = ("Content-Type", "application/x-www-form-urlencoded")
MULTIPART = ("Content-Type", "multipart/form-data; boundary=edge")
LARGE = bytes(range(256)) * 12_000


def case_names(cases_file: Path, table: str) -> list[str]:
    """The keys of a table in a function, which only a server can import."""
    statements = ast.parse(cases_file.read_text()).body
    (cases,) = (s.value for s in statements if isinstance(s, ast.Assign) and s.targets[0].id == table)
    return [key.value for key in cases.keys]


def upload(content: bytes) -> bytes:
    return (
        b'--edge\r\nContent-Disposition: form-data; name="note"\r\n\r\nhello\r\n'
        b'--edge\r\nContent-Disposition: form-data; name="file"; filename="a.bin"\r\n\r\n%s\r\n--edge--\r\n'
    ) % content


@dataclass
class Reply:
    status: int
    headers: dict[str, list[str]]
    body: bytes


def fetch(base: str, target: str, method: str = "GET", headers=(), body=None) -> Reply:
    """A list as `body` is sent in chunks."""
    url = urlsplit(base)
    chunked = isinstance(body, list)
    with contextlib.closing(http.client.HTTPConnection(url.netloc, timeout=60)) as connection:
        connection.putrequest(method, url.path + target, skip_host=True)
        for name, value in (("Host", "127.0.0.1:8888"), *headers):
            connection.putheader(name, value)
        if chunked:
            connection.putheader("Transfer-Encoding", "chunked")
        elif body is not None:
            connection.putheader("Content-Length", str(len(body)))
        connection.endheaders(body, encode_chunked=chunked)
        response = connection.getresponse()
        received: dict[str, list[str]] = {}
        for name, value in response.getheaders():
            if name.lower() not in SERVERS_OWN_HEADERS | REQUEST_IDS:
                received.setdefault(name.lower(), []).append(value)
        # Both frameworks list methods in the order of a set.
        if "allow" in received:
            received["allow"] = sorted(received["allow"][0].split(", "))
        return Reply(response.status, received, response.read())


@dataclass
class Pair:
    hearth: str
    reference: str

    def agree(self, *request, **details) -> Reply:
        expected, actual = fetch(self.reference, *request, **details), fetch(self.hearth, *request, **details)
        # hearth may know the length of a body that the reference streams.
        if "content-length" not in expected.headers:
            actual.headers.pop("content-length", None)
        assert actual == expected
        return actual


@contextlib.contextmanager
def pair_with(hearth: str, script: list[str | Path], libraries: Path) -> Iterator[Pair]:
    """`script` prints its port, then serves."""
    command = [sys.executable, "-SB", *script]
    with subprocess.Popen(command, env={"PYTHONPATH": str(libraries)}, stdout=subprocess.PIPE) as reference:
        try:
            yield Pair(hearth, f"http://127.0.0.1:{int(reference.stdout.readline())}")
        finally:
            reference.kill()
