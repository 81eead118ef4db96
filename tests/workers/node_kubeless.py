"""Starts the Node.js worker for Kubeless, and talks HTTP through its frames."""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from harness.paths import WORKERS
from workers.frames import MAX_PAYLOAD, Frame, Kind, Worker

SOURCE = WORKERS / "node"
NODE = Path(shutil.which("node"))
JSON = ("content-type", "application/json")


def variables(handler: str) -> dict[str, str]:
    module, function = handler.rsplit(".", 1)
    return {
        "MOD_NAME": module,
        "FUNC_HANDLER": function,
        "FUNC_TIMEOUT": "30",
        "FUNC_RUNTIME": "nodejs14",
        "FUNC_MEMORY_LIMIT": "128Mi",
    }


class KubelessWorker(Worker):
    def __init__(self, libraries: Path, folder: Path, *flags: str, env: Mapping[str, str] | None = None):
        super().__init__([NODE, SOURCE / "main.js", libraries, "--kubeless", *flags], folder / "log", env)

    def load_handler(self, code: Path, handler: str, convention: str = "kubeless", **env: str) -> Frame:
        return self.load(code, handler, variables(handler) | env, convention)

    def fetch(
        self,
        path: str = "/",
        method: str = "GET",
        headers: Iterable[tuple[str, str]] = (),
        body: bytes | list[bytes] | None = None,
    ) -> Frame:
        """Returns FAILED, or a RESPONSE with all of its body. A list as `body` is sent in chunks."""
        fields = [(name.lower(), value) for name, value in headers]
        if isinstance(body, list):
            fields.append(("transfer-encoding", "chunked"))
        elif body is not None:
            fields.append(("content-length", str(len(body))))
        unsent = b"".join(body) if isinstance(body, list) else body or b""
        is_streamed = isinstance(body, list) or len(unsent) > MAX_PAYLOAD // 2
        request = self.request(path, method, fields, b"" if is_streamed else unsent, is_streamed)

        parts: list[Frame] = []
        while not parts or parts[-1].more:
            frame = self.receive()
            if frame.kind == Kind.FAILED:
                return frame
            if frame.kind == Kind.CREDIT:
                chunk, unsent = unsent[: frame.argument], unsent[frame.argument :]
                self.send(Frame(Kind.DATA, request, chunk, more=bool(unsent)))
                continue
            parts.append(frame)
            if frame.more:
                self.send(Frame(Kind.CREDIT, request, argument=len(frame.body)))
        first, payload = parts[0], b"".join(part.payload for part in parts)
        return Frame(first.kind, request, payload, first.more, first.status, first.argument)
