"""Lets a test hold a handler in the middle of a request, for exactly as long as it likes.

The handler connects to the gatehouse, a host port, sends `<gate> <instance>` on a line, and waits
for the connection to close.
"""

import queue
import socket
import socketserver
import threading
from dataclasses import dataclass

from harness.waiting import PATIENCE


@dataclass
class Arrival:
    instance: str
    connection: socket.socket

    def release(self) -> None:
        self.connection.close()


class Gate:
    def __init__(self, host: str, port: int, name: str):
        # Tells a handler where to wait.
        self.query = f"host={host}&port={port}&gate={name}"
        self.seen: list[Arrival] = []
        self._unclaimed: queue.SimpleQueue[Arrival] = queue.SimpleQueue()

    def admit(self, arrival: Arrival) -> None:
        self.seen.append(arrival)
        self._unclaimed.put(arrival)

    def arrival(self) -> Arrival:
        """Waits for the next handler."""
        try:
            return self._unclaimed.get(timeout=PATIENCE)
        except queue.Empty:
            raise AssertionError(f"no handler came to the gate after the first {len(self.seen)}") from None

    def arrivals(self, count: int) -> list[Arrival]:
        return [self.arrival() for _ in range(count)]

    def release_all(self) -> None:
        for arrival in self.seen:
            arrival.release()


class Gatehouse(socketserver.ThreadingTCPServer):
    """One port for all gates, because a server's host ports are fixed when it starts."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, host: str = "127.0.0.1"):
        super().__init__((host, 0), socketserver.BaseRequestHandler)
        self.host, self.port = self.server_address
        self._gates: dict[str, Gate] = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def gate(self, name: str) -> Gate:
        return self._gates.setdefault(name, Gate(self.host, self.port, name))

    def process_request_thread(self, request: socket.socket, client_address: object) -> None:
        with request.makefile() as lines:
            name, _, instance = lines.readline().strip().partition(" ")
        self.gate(name).admit(Arrival(instance, request))

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()
