"""One of the two servers. Its uids, versions and tokens are its own, so requests and answers use symbols."""

import contextlib
import http.client
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

SYMBOL = re.compile(r"@[a-z]+-\d+")
UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
TIMES = {"creationTimestamp", "deletionTimestamp"}


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str] = field(default_factory=dict)
    body: Any = None
    media_type: str = "application/json"

    def __str__(self) -> str:
        query = "&".join(f"{name}={value}" for name, value in self.query.items())
        body = "" if self.body is None else f" {self.media_type} {json.dumps(self.body)}"
        return f"{self.method} {self.path}?{query}{body}"


@dataclass
class Answer:
    code: int
    body: dict


class Side(contextlib.ExitStack):
    def __init__(self, connect: Callable[[], http.client.HTTPConnection], headers: dict[str, str]):
        super().__init__()
        self._connect, self._headers = connect, {"User-Agent": "comparison/1", **headers}
        self._connection = self.enter_context(contextlib.closing(connect()))
        self._values: dict[str, str] = {}
        self._versions: dict[str, str] = {}
        self._uids: dict[str, str] = {}

    def bind(self, symbol: str, value: str) -> None:
        self._values[symbol] = value

    def bind_version(self, symbol: str, version: str) -> None:
        self.bind(symbol, version)
        self._versions[version] = symbol

    def send(self, request: Request) -> Answer:
        response = self._start(self._connection, request)
        return Answer(response.status, json.load(response))

    def watch(self, request: Request) -> Iterator[dict]:
        response = self._start(self.enter_context(contextlib.closing(self._connect())), request)
        assert response.status == 200, response.read()
        return map(json.loads, response)

    def in_symbols(self, value: Any) -> Any:
        """What the other side should have too."""
        if isinstance(value, list):
            return [self.in_symbols(item) for item in value]
        if isinstance(value, dict):
            return {self.in_symbols(key): self._field(key, value[key]) for key in sorted(value)}
        return UID.sub(self._uid_symbol, value) if isinstance(value, str) else value

    def _field(self, name: str, value: Any) -> Any:
        if name == "resourceVersion":
            return self._versions.get(value, "a version that no read has seen")
        if name == "managedFields":
            # Their order follows from their times.
            records = [{key: it for key, it in record.items() if key != "time"} for record in value]
            return sorted(self.in_symbols(records), key=lambda it: (it["manager"], it["operation"], len(it)))
        return "a time" if name in TIMES and value else self.in_symbols(value)

    def _uid_symbol(self, uid: re.Match) -> str:
        symbol = self._uids.setdefault(uid[0], f"@uid-{len(self._uids)}")
        self.bind(symbol, uid[0])
        return symbol

    def _start(self, connection: http.client.HTTPConnection, request: Request) -> http.client.HTTPResponse:
        def resolve(text: str) -> str:
            return SYMBOL.sub(lambda symbol: self._values[symbol[0]], text)

        query = urlencode({name: resolve(value) for name, value in request.query.items()})
        body = (
            None if request.body is None else resolve(json.dumps(request.body, ensure_ascii=False)).encode()
        )
        headers = {"Content-Type": request.media_type, **self._headers}
        connection.request(request.method, f"{request.path}?{query}", body, headers)
        return connection.getresponse()
