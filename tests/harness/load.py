"""Steady load that counts what fails."""

import contextlib
import http.client
import threading
from collections import Counter
from collections.abc import Mapping

from harness import web
from harness.waiting import wait_until

# Seconds between a client's requests, which leaves the machine's cores to what is tested.
PACE = 0.02


class Load(contextlib.AbstractContextManager):
    """Leaving it asserts that no request failed.

    Each request has a new connection: a server may close an idle one at any time, which is no failure.
    """

    def __init__(self, url: str, clients: int = 2, headers: Mapping[str, str] | None = None):
        self.url, self.headers = url, headers
        self.failures: list[str] = []
        self._texts: list[str] = []
        self._done = threading.Event()
        self._clients = [threading.Thread(target=self._call, daemon=True) for _ in range(clients)]

    def __enter__(self) -> "Load":
        for client in self._clients:
            client.start()
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self._done.set)
            self.await_more(len(self._clients))
            on_failure.pop_all()
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._done.set()
        for client in self._clients:
            client.join()
        if not error:
            self._check()

    @property
    def texts(self) -> Counter[str]:
        """The bodies of the replies that succeeded."""
        return Counter(self._texts[:])

    def await_more(self, count: int = 20) -> None:
        wanted = len(self._texts) + count
        wait_until(lambda: len(self._texts) >= wanted or self.failures)
        self._check()

    def _check(self) -> None:
        assert not self.failures, f"{len(self._texts)} succeeded, and these failed: {self.failures[:5]}"

    def _call(self) -> None:
        while not self._done.wait(PACE):
            try:
                reply = web.request(self.url, headers=self.headers)
            except (OSError, http.client.HTTPException) as error:
                self.failures.append(repr(error))
                continue
            if reply.status == 200:
                self._texts.append(reply.text)
            else:
                self.failures.append(repr(reply))
