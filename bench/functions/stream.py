"""Answers a POST with its body's length and checksum, and a GET with numbered blocks of 64 KiB."""

import zlib
from collections.abc import Iterator

from flask import request

BLOCK_BYTES = 1 << 16


def main() -> str | Iterator[bytes]:
    if request.method == "GET":
        numbers = range(int(request.args["blocks"]))
        return (number.to_bytes(8, "big") * (BLOCK_BYTES // 8) for number in numbers)
    length = checksum = 0
    while chunk := request.stream.read(BLOCK_BYTES):
        length += len(chunk)
        checksum = zlib.crc32(chunk, checksum)
    return f"{length} {checksum}"
