"""HTTP/2 by the frame, for what a real client will not do: go over a limit, or withhold a window."""

import socket
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass

DATA, HEADERS, RST_STREAM, SETTINGS, PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = 0, 1, 3, 4, 6, 7, 8, 9
END_STREAM = ACK = 1
END_HEADERS = 4
REFUSED_STREAM, CANCEL, ENHANCE_YOUR_CALM = 7, 8, 11
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
MAX_FRAME = 16 << 10


@dataclass
class Frame:
    kind: int
    flags: int
    stream: int
    payload: bytes = b""

    def __bytes__(self) -> bytes:
        return (
            len(self.payload).to_bytes(3)
            + struct.pack(">BBI", self.kind, self.flags, self.stream)
            + self.payload
        )

    @property
    def error(self) -> int:
        """Of RST_STREAM or GOAWAY."""
        return int.from_bytes(self.payload[4:8] if self.kind == GOAWAY else self.payload)


def _text(text: str) -> bytes:
    """As HPACK writes a string, with no compression."""
    if len(text) < 127:
        return bytes([len(text)]) + text.encode()
    length, rest = [127], len(text) - 127
    while rest >= 128:
        length.append(rest % 128 + 128)
        rest //= 128
    return bytes([*length, rest]) + text.encode()


def get(stream: int, host: str, path: str, headers: Mapping[str, str] | None = None) -> bytes:
    fields = {":method": "GET", ":scheme": "http", ":authority": host, ":path": path, **(headers or {})}
    block = b"".join(b"\0" + _text(name) + _text(value) for name, value in fields.items())
    first, *rest = (block[start : start + MAX_FRAME] for start in range(0, len(block), MAX_FRAME))
    frames = [Frame(HEADERS, END_STREAM, stream, first), *(Frame(CONTINUATION, 0, stream, it) for it in rest)]
    frames[-1].flags |= END_HEADERS
    return b"".join(map(bytes, frames))


def cancel(stream: int) -> bytes:
    return bytes(Frame(RST_STREAM, 0, stream, CANCEL.to_bytes(4)))


def widen(stream: int, amount: int) -> bytes:
    """Stream 0 is the connection."""
    return bytes(Frame(WINDOW_UPDATE, 0, stream, amount.to_bytes(4)))


class Session:
    def __init__(self, connection: socket.socket):
        self.send, self._input = connection.sendall, connection.makefile("rb")
        self.send(PREFACE + bytes(Frame(SETTINGS, 0, 0)))
        self.await_frame(lambda it: it.kind == SETTINGS and not it.flags)
        self.send(bytes(Frame(SETTINGS, ACK, 0)))

    def close(self) -> None:
        self._input.close()

    def next_frame(self) -> Frame:
        head = self._input.read(9)
        assert len(head) == 9, "the connection has ended"
        return Frame(*struct.unpack(">BBI", head[3:]), self._input.read(int.from_bytes(head[:3])))

    def await_frame(self, is_wanted: Callable[[Frame], bool]) -> Frame:
        """Skips all others, but stops at a GOAWAY."""
        while not (is_wanted(frame := self.next_frame()) or frame.kind == GOAWAY):
            pass
        return frame

    def outcome(self, stream: int) -> Frame:
        """The first piece of its reply's body, or whatever ended it before that."""
        return self.await_frame(
            lambda it: it.stream == stream and (it.kind != HEADERS or it.flags & END_STREAM)
        )
