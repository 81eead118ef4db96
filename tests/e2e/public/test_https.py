"""HTTPS, with real clients."""

import functools
import json
import os
import queue
import signal
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import grpc
import pytest
from e2e.knative.proxied import Proxied, read_until
from e2e.knative.space import Space, mapping
from e2e.public.fronted import HTTPS, call_from, dial, fronted, https_url
from harness import PATIENCE, apps, certificates, kubeless, manifests, wait_until, web
from harness.certificates import RSA, Authority, Pair
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

HOST, PROXY = "shop.example", "127.0.0.9"
KEYS = {"hearth/auth-keys": "keys"}


@dataclass
class Site:
    space: Space
    authority: Authority

    @functools.cached_property
    def url(self) -> str:
        return https_url(self.space.server)

    @property
    def port(self) -> int:
        return certificates.socket_address(self.url)[1]

    def certify(self, secret: str, *hosts: str, **details) -> Pair:
        pair = self.authority.issue(*hosts, **details)
        self.space.server.apply(pair.secret(secret), namespace=self.space.name)
        return pair

    def map(self, host: str, service: str = "it", **details) -> Pair:
        pair = self.certify(host, host, **details)
        self.space.serve(mapping(host, service, tls={"secretName": host}))
        return pair

    def serial(self, host: str) -> int | None:
        return certificates.served_serial(self.url, host, self.authority.context())

    def connect(self, host: str = HOST) -> ssl.SSLSocket:
        return certificates.connect(self.url, host, self.authority.context())

    def get(self, host: str, path: str = "/") -> web.Reply:
        return certificates.get(self.url, host, path, self.authority.context())

    def curl(self, path: str, *options: str, body: bytes = b"") -> bytes:
        place = [
            "--noproxy",
            "*",
            "--resolve",
            f"{HOST}:{self.port}:127.0.0.1",
            "--cacert",
            self.authority.file,
        ]
        command = ["curl", "-sS", "--fail", *place, *options, f"https://{HOST}:{self.port}{path}"]
        return subprocess.run(
            command, input=body, stdout=subprocess.PIPE, timeout=PATIENCE, check=True
        ).stdout

    def openssl(self, *options: str) -> str:
        command = ["openssl", "s_client", "-connect", f"127.0.0.1:{self.port}", *options]
        done = subprocess.run(command, input="", capture_output=True, text=True, timeout=PATIENCE)
        return done.stdout + done.stderr


@pytest.fixture(scope="module")
def site(hearth_binary, tmp_path_factory):
    folder = tmp_path_factory.mktemp("https")
    with fronted(hearth_binary, folder, HTTPS, f"--trusted-proxies={PROXY}") as service:
        made = Site(service.space, Authority(folder))
        made.map(HOST)
        yield made


def dial_socket(site: Site):
    with dial(site.url) as plain:
        plain.settimeout(None)
        options = {"ssl": site.authority.context(), "open_timeout": PATIENCE, "max_size": None}
        return connect(f"wss://{HOST}/protocols/socket", sock=plain, compression=None, **options)


@pytest.mark.parametrize("version", ["2", "1.1"])
def test_curl_gets_the_version_that_it_asks_for_and_the_container_hears_of_tls(site, version):
    options = [f"--http{version}", "--write-out", "\t%{http_version}"]
    text, spoken = site.curl("/request/", *options, "-H", "X-Forwarded-Proto: http").decode().split("\t")
    headers = json.loads(text)["headers"]
    assert (spoken, headers["X-Forwarded-Proto"]) == (version, ["https"])
    assert headers["Forwarded"] == [f'for=127.0.0.1;host="{HOST}:{site.port}";proto=https']
    body = os.urandom(3 << 20)
    assert site.curl("/protocols/echo", f"--http{version}", "--data-binary", "@-", body=body) == body


def test_curl_hears_why_an_upload_over_http2_is_refused(site):
    for rule, size, status in ({"hearth/max-body": "1Mi"}, 1_100_000, b"413"), (KEYS, 500_000, b"401"):
        guarded = mapping(HOST, "it", tls={"secretName": HOST})
        guarded["metadata"]["annotations"] = rule
        site.space.server.apply(guarded, manifests.secret("keys", ci="k" * 32), namespace=site.space.name)
        options = ["--no-fail", "--http2", "--data-binary", "@-", "-o", os.devnull, "-w", "%{http_code}"]
        assert {site.curl("/protocols/echo", *options, body=bytes(size)) for _ in range(5)} == {status}
    site.space.server.apply(mapping(HOST, "it", tls={"secretName": HOST}), namespace=site.space.name)


def test_fissions_and_kubelesss_triggers_name_their_secrets(site):
    wildcard = site.certify("wildcard", "*.apps.example", key_type=RSA)
    own = site.certify("own", "kubeless.apps.example")
    ingress = {"host": "fission.apps.example", "path": "/", "tls": "wildcard"}
    site.space.server.apply(
        manifests.container_function("f", {"image": apps.SERVER_IMAGE}),
        manifests.trigger(
            "f", prefix="/request/", keepPrefix=True, createingress=True, ingressconfig=ingress
        ),
        kubeless.function("k", "python", kubeless.returning("python", "'from kubeless'")),
        kubeless.http_trigger("k", host_name="kubeless.apps.example", path="k", tls_secret="own"),
        namespace=site.space.name,
    )
    assert site.get("fission.apps.example", "/request/").json()["headers"]["X-Forwarded-Proto"] == ["https"]
    assert site.get("kubeless.apps.example", "/k").text == "from kubeless"
    serials = [site.serial(f"{name}.apps.example") for name in ("fission", "KUBELESS", "unclaimed")]
    assert serials == [wildcard.serial, own.serial, None]


def test_a_caller_is_told_why_there_is_no_handshake(site):
    assert "unrecognized name" in site.openssl("-servername", "other.example")
    assert "unrecognized name" in site.openssl("-noservername")
    assert "alert" in site.openssl("-servername", HOST, "-tls1_1", "-cipher", "DEFAULT:@SECLEVEL=0")
    plain = web.request(site.url.replace("https", "http"))
    assert plain.status == 400 and "use https://" in plain.text


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_session_is_resumed(site, version):
    context, session, resumed = site.authority.context(), None, []
    context.maximum_version = version
    for _ in range(2):
        with certificates.connect(site.url, HOST, context, session=session) as connection:
            connection.sendall(f"GET / HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode())
            read_until(connection, b"hello")
            session = connection.session
            resumed.append(connection.session_reused)
    assert resumed == [False, True]


def test_a_certificate_is_replaced_under_load_and_no_request_fails(site):
    host, done = "renewed.example", threading.Event()
    site.map(host)

    def call_until_done(call) -> set[str]:
        texts = {call().text}
        while not done.wait(0.005):
            texts.add(call().text)
        return texts

    with (
        certificates.connection(site.url, host, site.authority.context()) as kept,
        ThreadPoolExecutor() as pool,
    ):
        loads = [pool.submit(call_until_done, it) for it in (kept.request, lambda: site.get(host))]
        try:
            for _ in range(3):
                renewed = site.certify(host, host)
                wait_until(lambda: site.serial(host) == renewed.serial)  # noqa: B023
        finally:
            done.set()
        assert [load.result() for load in loads] == [{"hello"}] * 2
    site.space.delete("DomainMapping", host)
    wait_until(lambda: site.serial(host) is None)


def test_plain_http_is_redirected_unless_a_trusted_proxy_has_ended_tls(site):
    host = "strict.example"
    site.certify(host, host)
    strict = mapping(host, "it", tls={"secretName": host})
    strict["metadata"]["annotations"] = {"networking.knative.dev/http-protocol": "redirected"}
    site.space.serve(strict)

    def answer(source: str, scheme: str) -> tuple[int, str | None]:
        with call_from(Proxied(site.space, "it"), source) as connection:
            reply = connection.request("/a?b", headers={"Host": host, "X-Forwarded-Proto": scheme})
        return reply.status, reply.headers["Location"]

    assert answer("127.0.0.1", "https") == (308, f"https://{host}:{site.port}/a?b")
    assert answer(PROXY, "http") == (308, f"https://{host}/a?b")
    assert answer(PROXY, "https") == (200, None)
    assert site.get(host).text == "hello"


def test_grpc_streams_both_ways(site):
    Proxied.serve(site.space, "echo", "h2c")
    site.map("grpc.example", "echo")
    trust = grpc.ssl_channel_credentials(site.authority.file.read_bytes())
    options = [("grpc.ssl_target_name_override", "grpc.example"), ("grpc.enable_http_proxy", 0)]
    with grpc.secure_channel(f"127.0.0.1:{site.port}", trust, options) as channel:
        messages = queue.SimpleQueue()
        answers = channel.stream_stream("/test.Echo/Each")(iter(messages.get, None), timeout=PATIENCE)
        for message in b"one", os.urandom(1 << 20):
            messages.put(message)
            assert next(answers) == message
        messages.put(None)
        assert (list(answers), answers.code()) == ([], grpc.StatusCode.OK)


def test_a_websocket_is_carried(site):
    with dial_socket(site) as socket:
        for message in "text", os.urandom(2 << 20):
            socket.send(message)
            assert socket.recv(PATIENCE) == message
        socket.close(4001, "done")
        assert socket.close_code == 4001


def test_a_drain_finishes_requests_and_the_next_server_has_the_certificate_at_once(site):
    server, serial = site.space.server, site.serial(HOST)
    with site.connect() as streaming, site.connect() as idle, dial_socket(site) as socket:
        head = f"POST /protocols/echo HTTP/1.1\r\nHost: {HOST}\r\nTransfer-Encoding: chunked\r\n\r\n"
        streaming.sendall(head.encode() + b"3\r\none\r\n")
        read_until(streaming, b"one\r\n")
        server.process.send_signal(signal.SIGTERM)
        with pytest.raises(ConnectionClosed, match="1001"):
            socket.recv(PATIENCE)
        assert idle.recv(1) == b""
        streaming.sendall(b"3\r\ntwo\r\n0\r\n\r\n")
        read_until(streaming, b"two\r\n0\r\n\r\n")
    assert server.wait() == 0
    site.url, site.space.api = https_url(server.start()), server.kubernetes()
    assert site.serial(HOST) == serial
