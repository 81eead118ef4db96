"""How much the server grows while a gibibyte passes through a Python function or a container, up and down."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection

from bench import image, procfs
from bench.client import LOOPBACK, TIMEOUT_SECONDS, Endpoint, Reply
from bench.errors import WrongReply
from bench.languages import PYTHON
from bench.plan import Plan
from bench.results import Result
from bench.server import Server
from bench.stats import Series

BLOCK_BYTES = 1 << 16
BLOCKS = (1 << 30) // BLOCK_BYTES
MOST_ROUNDS = 3
TARGET_MIB = 20


def measure(plan: Plan) -> list[Result]:
    image.build()
    return [
        *_through(plan, _function, "Peak RSS growth"),
        *_through(plan, _container, "Container, peak RSS growth"),
    ]


def _function(server: Server) -> Endpoint:
    endpoint = server.deploy(PYTHON, "stream").endpoint
    server.wait_until_cold()
    return endpoint


def _container(server: Server) -> Endpoint:
    endpoint = server.serve_image("hello").endpoint
    server.wait_until_idle()
    return replace(endpoint, path="/stream")


def _through(plan: Plan, serve: Callable[[Server], Endpoint], title: str) -> list[Result]:
    upward, downward = Series(), Series()
    # A new server each round: one that has already grown would hide it.
    for round_number, start_server in plan.interleave([plan.server], MOST_ROUNDS):
        with start_server() as server:
            endpoint = serve(server)
            at_rest = procfs.rss_mib(server.pid)
            for transfer, series in ((_upload, upward), (_download, downward)):
                procfs.reset_peak_rss(server.pid)
                with closing(HTTPConnection(LOOPBACK, endpoint.port, timeout=TIMEOUT_SECONDS)) as connection:
                    transfer(connection, endpoint)
                series.add(round_number, procfs.peak_rss_mib(server.pid) - at_rest)
    return [
        Result(f"{title}, 1 GiB up", "MiB", upward, under=TARGET_MIB),
        Result(f"{title}, then 1 GiB down", "MiB", downward, under=TARGET_MIB),
    ]


def _blocks() -> Iterator[bytes]:
    """Numbered, so that one that is lost, repeated or out of order shows."""
    return (number.to_bytes(8, "big") * (BLOCK_BYTES // 8) for number in range(BLOCKS))


def _upload(connection: HTTPConnection, endpoint: Endpoint) -> None:
    length, checksum = BLOCKS * BLOCK_BYTES, 0
    for block in _blocks():
        checksum = zlib.crc32(block, checksum)
    headers = {"Content-Type": "application/octet-stream", "Content-Length": str(length)}
    connection.request("POST", endpoint.path, _blocks(), headers | {"Host": endpoint.host})
    reply = connection.getresponse()
    Reply(reply.status, reply.read()).expect(f"{length} {checksum}")


def _download(connection: HTTPConnection, endpoint: Endpoint) -> None:
    connection.request("GET", f"{endpoint.path}?blocks={BLOCKS}", headers={"Host": endpoint.host})
    reply = connection.getresponse()
    if reply.status != 200:
        raise WrongReply(f"the download gave {reply.status} {reply.read(300)!r}")
    for number, block in enumerate(_blocks()):
        if reply.read(BLOCK_BYTES) != block:
            raise WrongReply(f"block {number} of the download is wrong")
    if reply.read(1):
        raise WrongReply("the download is too long")
