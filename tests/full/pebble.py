"""Debian's Pebble, a CA for tests. It really validates, through a name server and a "port 80" on loopback."""

import contextlib
import json
import os
import select
import socket
import socketserver
import ssl
import struct
import subprocess
import threading
from pathlib import Path

from harness import Server, wait_until, web
from harness.certificates import Authority, socket_address

LOOPBACK = "127.0.0.1"
# A pointer to the question's name, type A, class IN, no lifetime, and the address.
RECORD = struct.pack("!HHHIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(LOOPBACK)


class Pebble(contextlib.ExitStack):
    """Its certificates last `validity` seconds. `remembers` is whether a host need be proved only once."""

    def __init__(self, folder: Path, validity: int = 86400, remembers: bool = False):
        super().__init__()
        self.folder, self._validity, self._remembers = folder, validity, remembers
        # Hosts with no DNS record. All others are at 127.0.0.1.
        self.unknown: set[str] = set()
        # Whose gateway "port 80" leads to.
        self.behind: Server | None = None
        self._authority = Authority(folder)
        self._address, self._management = self._reserve(), self._reserve()

    def __enter__(self) -> "Pebble":
        pair = self._authority.issue("localhost")
        (self.folder / "pebble.pem").write_text(pair.chain + pair.key)
        self._dns = self._serve(socketserver.UDPServer, self._answer)
        settings = {
            "listenAddress": f"{LOOPBACK}:{self._address}",
            "managementListenAddress": f"{LOOPBACK}:{self._management}",
            "certificate": str(self.folder / "pebble.pem"),
            "privateKey": str(self.folder / "pebble.pem"),
            "httpPort": self._serve(socketserver.ThreadingTCPServer, self._forward),
            "tlsPort": self._reserve(),
            "certificateValidityPeriod": self._validity,
        }
        (self.folder / "pebble.json").write_text(json.dumps({"pebble": settings}))
        self._start()
        self.callback(self._stop)
        return self

    def forget_all(self) -> None:
        """It keeps nothing on disk, and so comes back with no account and a new root."""
        self._stop()
        self._start()

    def flags(self) -> list[str]:
        """With these, `up` opens only loopback and asks no other CA."""
        return [
            f"--https-listen={LOOPBACK}:0",
            f"--acme-directory=https://localhost:{self._address}/dir",
            f"--acme-ca={self._authority.file}",
        ]

    def context(self) -> ssl.SSLContext:
        """Trusts what it issues."""
        root = web.get(f"https://localhost:{self._management}/roots/0", tls=self._authority.context())
        return ssl.create_default_context(cadata=root.text)

    def count(self, text: str) -> int:
        """In its log."""
        return (self.folder / "pebble.log").read_text().count(text)

    def orders(self) -> int:
        return self.count("POST /order-plz")

    def accounts(self) -> int:
        return self.count("POST /sign-me-up")

    def _start(self) -> None:
        program = Path(os.environ.get("PEBBLE_DIR", "/usr/bin"), "pebble")
        assert program.is_file(), f"{program} does not exist; run scripts/test --full, or set PEBBLE_DIR"
        reuse = "100" if self._remembers else "0"
        env = {"PEBBLE_VA_NOSLEEP": "1", "PEBBLE_WFE_NONCEREJECT": "0", "PEBBLE_AUTHZREUSE": reuse}
        command = [program, "-config", self.folder / "pebble.json", "-dnsserver", f"{LOOPBACK}:{self._dns}"]
        with (self.folder / "pebble.log").open("w") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, env=env)
        wait_until(lambda: self._process.poll() is not None or self._listens())
        assert self._process.poll() is None, (self.folder / "pebble.log").read_text()

    def _listens(self) -> bool:
        with contextlib.suppress(ConnectionError):
            for port in self._address, self._management:
                socket.create_connection((LOOPBACK, port)).close()
            return True
        return False

    def _stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def _reserve(self) -> int:
        """Pebble cannot say which port it got. It can share one that is bound and not listened on."""
        reserved = self.enter_context(socket.socket())
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind((LOOPBACK, 0))
        return reserved.getsockname()[1]

    def _serve(self, kind: type[socketserver.BaseServer], handle) -> int:
        server = self.enter_context(kind((LOOPBACK, 0), lambda request, peer, _: handle(request, peer)))
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        self.callback(server.shutdown)
        return server.server_address[1]

    def _answer(self, request: tuple[bytes, socket.socket], peer) -> None:
        (query, sender), end, labels = request, 12, []
        while length := query[end]:
            labels.append(query[end + 1 : end + 1 + length].decode())
            end += 1 + length
        question, is_known = query[12 : end + 5], ".".join(labels) not in self.unknown
        records = [RECORD] if is_known and question[-4:-2] == b"\0\1" else []
        head = query[:2] + struct.pack("!HHHHH", 0x8580 if is_known else 0x8583, 1, len(records), 0, 0)
        sender.sendto(b"".join([head, question, *records]), peer)

    def _forward(self, caller: socket.socket, _) -> None:
        """A server orders as it starts, before the test has learnt its port."""
        if self.behind is None:
            return
        address = socket_address(wait_until(lambda: self.behind.gateway))
        with contextlib.suppress(OSError), socket.create_connection(address) as gateway:
            other = {caller: gateway, gateway: caller}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)
