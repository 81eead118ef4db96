"""Reads and writes the frames of the worker protocol."""

from os import read, write
from select import POLLIN, poll
from struct import Struct
from typing import Final

READY: Final = 1
LOAD: Final = 2
LOADED: Final = 3
FAILED: Final = 4
REQUEST: Final = 5
RESPONSE: Final = 6
DATA: Final = 7
CREDIT: Final = 8
CANCEL: Final = 9
SKIPPED: Final = 10

MAX_PAYLOAD: Final = 1024 * 1024

_HEADER: Final = Struct("<IIBBHII")
_HEADER_SIZE: Final = _HEADER.size
pack_header: Final = _HEADER.pack
_unpack: Final = _HEADER.unpack_from

# Every read allocates this much, and from 128 KiB malloc would map and unmap it each time.
_READ_SIZE: Final = 64 * 1024

# Kind, id, more, argument, payload.
Frame = tuple[int, int, int, int, bytes]


class Disconnected(BaseException):
    """hearth has closed its end. Not an Exception, so that it passes through a handler's own catches."""


class ProtocolError(BaseException):
    """hearth has sent something that the protocol rules out."""


def encode(
    kind: int, request_id: int = 0, payload: bytes = b"", more: int = 0, status: int = 0, argument: int = 0
) -> bytes:
    return pack_header(len(payload), request_id, kind, more, status, argument, 0) + payload


class Connection:
    """A blocking stream socket that carries frames."""

    __slots__ = ("_buffer", "_fd", "_offset", "_poll")

    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._buffer = b""
        self._offset = 0
        self._poll = poll()
        self._poll.register(fd, POLLIN)

    def fileno(self) -> int:
        return self._fd

    def has_buffered_input(self) -> bool:
        return self._offset < len(self._buffer)

    def has_input(self) -> bool:
        return self._offset < len(self._buffer) or bool(self._poll.poll(0))

    def receive(self) -> Frame:
        if len(self._buffer) - self._offset < _HEADER_SIZE:
            self._fill(_HEADER_SIZE)
        length, request_id, kind, more, _, argument, _ = _unpack(self._buffer, self._offset)
        size = _HEADER_SIZE + length
        if len(self._buffer) - self._offset < size:
            if length > MAX_PAYLOAD:
                raise ProtocolError(f"a frame of {length} bytes is too large")
            self._fill(size)
        self._offset = end = self._offset + size
        return kind, request_id, more, argument, self._buffer[end - length : end]

    def send(self, frame: bytes) -> None:
        try:
            sent = write(self._fd, frame)
            while sent < len(frame):
                sent += write(self._fd, memoryview(frame)[sent:])
        except ConnectionError:
            raise Disconnected from None

    def _fill(self, size: int) -> None:
        self._buffer = self._buffer[self._offset :]
        self._offset = 0
        while (missing := size - len(self._buffer)) > 0:
            try:
                received = read(self._fd, missing if missing > _READ_SIZE else _READ_SIZE)
            except ConnectionError:
                raise Disconnected from None
            if not received:
                raise Disconnected
            self._buffer += received
