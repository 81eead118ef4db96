"""Each wait lasts until just under its limit, and is over soon after. scripts/test-limits runs these.

They all run at once, so together they take as long as the longest.
"""

import contextlib
import signal
import socket
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2e.public.fronted import HTTPS, dial, https_url
from e2e.public.mirrors import annotated
from e2e.public.signer import AUDIENCE, ISSUER
from harness import Server, certificates, images, manifests, wait_until, web, write_files
from harness.capped import GIB, capped
from harness.kubernetes import CORE, FISSION
from harness.origin import Handler, reply
from harness.registry import Registry, path_of

# Seconds: for the clock that starts a moment before the test's, for a busy machine, and for any wait.
EARLY, LATE, LONGEST = 1, 4, 100
KEY = "k" * 32
WITH_KEY = f"Authorization: Bearer {KEY}"
SLEEPER = """import time
from flask import request

def main():
    request.get_data()
    print("begun", flush=True)
    time.sleep(float(request.args["seconds"]))
    return "done"
"""


def timed(connection: socket.socket, sent: str = "", until: bytes = b"") -> tuple[float, str]:
    """How long it takes until that is heard, or else until it is closed, and all that was heard."""
    with connection:
        connection.settimeout(LONGEST)
        began, heard = time.monotonic(), b""
        connection.sendall(sent.encode())
        with contextlib.suppress(ConnectionResetError):
            while not (until and until in heard) and (more := connection.recv(4096)):
                heard += more
        return time.monotonic() - began, heard.decode(errors="replace")


def head(line: str, *headers: str) -> str:
    return "\r\n".join([f"{line} HTTP/1.1", "Host: localhost", *headers, "", ""])


class Waits:
    """Each method stalls in one way, and returns the seconds until hearth gave up, and what it said."""

    def __init__(self, server: Server, remote: Registry):
        self.server, self.remote, self.api = server, remote, server.kubernetes()

    def _public(self, sent: str, until: bytes = b"") -> tuple[float, str]:
        return timed(dial(self.server.gateway), sent, until)

    def _api(self, line: str, *headers: str, body: str = "", until: bytes = b"") -> tuple[float, str]:
        connection = certificates.connect(self.api.url, "127.0.0.1", self.api.tls)
        return timed(
            connection, head(line, f"Authorization: Bearer {self.api.token}", *headers) + body, until
        )

    def _stalled(self, path: str, start, size: int = 100) -> float:
        """How long hearth stays at a reply whose body never comes."""
        stays = []

        def stall(handler: Handler) -> None:
            reply(handler, 200, Content_Length=str(size))
            stays.append(timed(handler.connection.dup())[0])

        self.remote.put(path, stall)
        start()
        return wait_until(lambda: stays, LONGEST)[0]

    def _status(self, path: str) -> str:
        return wait_until(lambda: "too long" in (text := self.api.request("GET", path).text) and text)

    def handshake(self):
        return timed(dial(https_url(self.server)), "\x16\x03\x01")

    def idle_connection(self):
        return self._public(head("GET /absent"))

    def unfinished_head(self):
        return self._public("GET / HTTP/1.1\r\nHo")

    def request(self):
        return self._public(head("GET /brief?seconds=60", WITH_KEY), b"\r\n\r\n")

    def body(self):
        return self._public(
            head("POST /patient?seconds=0", WITH_KEY, "Content-Length: 1000000") + "a", b"\r\n\r\n"
        )

    def login(self):
        return self._public(head("POST /auth/login", "Content-Length: 100") + "{", b"\r\n\r\n")

    def stranger_at_the_api(self):
        return timed(certificates.connect(self.api.url, "127.0.0.1", self.api.tls))

    def idle_at_the_api(self):
        return self._api("GET /version")

    def sending_an_object(self):
        return self._api(f"POST {CORE}/configmaps", "Content-Length: 100", body="{", until=b"\r\n\r\n")

    def bookmark(self):
        return self._api(f"GET {FISSION}/timetriggers?watch=true&allowWatchBookmarks=true", until=b"BOOKMARK")

    def upload(self):
        headers = ["Content-Type: multipart/form-data; boundary=end", "Content-Length: 1000"]
        part = '--end\r\nContent-Disposition: form-data; name="uploadfile"; filename="code"\r\n\r\na'
        return self._api("POST /v1/archive", *headers, body=part, until=b"\r\n\r\n")

    def fetch(self):
        package = manifests.package("fetched", "brief", "")
        package["spec"]["deployment"] = {"type": "url", "url": f"{self.remote.url}/archive"}
        seconds = self._stalled("/archive", lambda: self.api.call("POST", f"{FISSION}/packages", package))
        return seconds, self._status(f"{FISSION}/packages/fetched")

    def key_set(self):
        rules = {"jwt-keys": f"{self.remote.url}/keys", "jwt-issuer": ISSUER, "jwt-audience": AUDIENCE}
        route = annotated(manifests.trigger("keyed", "brief"), rules)
        seconds = self._stalled("/keys", lambda: self.api.call("POST", f"{FISSION}/httptriggers", route))
        return seconds, self._status(f"{FISSION}/httptriggers/keyed")

    def pull(self):
        image = images.image(images.tar_of({"a": ""}))
        name, layer, said = self.remote.publish("app", image), image.parts[-1], []

        def pull() -> None:
            said.append(self.server.run("image", "pull", name, check=False).stderr)

        return self._stalled(path_of("app", layer), pull, len(layer.content)), said[0]


EXPECTED = {
    Waits.handshake: (10, ""),
    Waits.idle_connection: (75, "HTTP/1.1 4"),
    Waits.unfinished_head: (75, ""),
    Waits.request: (10, "HTTP/1.1 504"),
    Waits.body: (60, "HTTP/1.1 408"),
    Waits.login: (10, "HTTP/1.1 408"),
    Waits.stranger_at_the_api: (10, ""),
    Waits.idle_at_the_api: (30, "HTTP/1.1 200"),
    Waits.sending_an_object: (60, "HTTP/1.1 504"),
    Waits.bookmark: (60, "BOOKMARK"),
    Waits.upload: (60, "HTTP/1.1 408"),
    Waits.fetch: (60, "took too long"),
    Waits.key_set: (15, "took too long"),
    Waits.pull: (60, "took too long"),
}


@pytest.fixture(scope="module")
def outcomes(hearth_binary, tmp_path_factory) -> Iterator[dict]:
    folder = tmp_path_factory.mktemp("waits")
    login = write_files(
        folder / "login", {"username": "a", "password": "open sesame", "jwtSigningKey": "s" * 32}
    )
    server = capped(hearth_binary, folder, HTTPS, f"--fission-login={login}", memory=GIB, seconds=120)
    with Registry() as remote, ThreadPoolExecutor(len(EXPECTED)) as threads:
        try:
            server.start()
            for name, seconds in ("brief", 10), ("patient", 600):
                objects = manifests.routed_function(name, "python", SLEEPER, functionTimeout=seconds)
                # A rule of its own exempts it from the login.
                annotated(objects[-1], {"auth-keys": "keys"})
                server.apply(manifests.secret("keys", a=KEY), *objects)
                web.get(f"{server.gateway}/{name}?seconds=0", headers={"Authorization": f"Bearer {KEY}"})
            waits = Waits(server, remote)
            yield {it: threads.submit(it, waits) for it in EXPECTED}
        finally:
            server.stop()


@pytest.mark.parametrize("wait", EXPECTED)
def test_a_wait(outcomes, wait):
    (limit, words), (seconds, said) = EXPECTED[wait], outcomes[wait].result()
    assert limit - EARLY < seconds < limit + LATE and words in said


def test_the_drain(make_capped):
    server = make_capped("--drain-timeout=5")
    url = server.serve("sleeper", "python", SLEEPER)
    with web.Connection(url) as under, web.Connection(url) as over:
        web.get(f"{url}?seconds=0")
        # Instances have 10 s more to stop.
        under.send("?seconds=13")
        over.send(f"?seconds={15 + LATE}")
        wait_until(lambda: server.logs("sleeper").count("begun") == 3)
        server.process.send_signal(signal.SIGTERM)
        assert under.reply().text == "done"
        assert "done" not in timed(over.http.sock)[1]
