"""What a container gets of a request, and a caller of the reply, in both versions of HTTP."""

import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from e2e.knative.proxied import Proxied, over_http2, read_until
from e2e.knative.space import Space
from harness import PATIENCE, web

TRACE = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
PROTOCOLS = {"": "HTTP/1.1", "http1": "HTTP/1.1", "h2c": "HTTP/2.0"}
HOST_AND_BODY = """
from flask import request

def main():
    return request.headers["X-Forwarded-Host"] + request.get_data(as_text=True)
"""


@pytest.fixture(scope="module")
def services(server, server_image):
    with Space(server, "passage") as space:
        yield {port: Proxied.serve(space, port or "unnamed", port) for port in PROTOCOLS}


@pytest.fixture(params=["http1", "h2c"])
def service(services, request) -> Proxied:
    return services[request.param]


@pytest.mark.parametrize("port", PROTOCOLS)
@pytest.mark.both_backends
def test_the_ports_name_decides_the_protocol_whatever_the_caller_speaks(services, port):
    url = services[port].url + "/request/a%2Fb?c=%20"
    for seen in web.get(url).json(), json.loads(over_http2(url)["body"]):
        assert (seen["protocol"], seen["uri"]) == (PROTOCOLS[port], "/request/a%2Fb?c=%20")
        assert seen["host"] == services[port].authority


def test_a_container_gets_the_callers_headers_and_is_told_the_way_they_came(service):
    kept = {"X-User": "a value", "Traceparent": TRACE, "Tracestate": "a=1", "Accept-Encoding": "br"}
    internal = ["Knative-Serving-Revision", "Knative-Serving-Namespace", "K-Original-Host"]
    dropped = {"Connection": "X-Hop", "X-Hop": "1", "Keep-Alive": "5", **dict.fromkeys(internal, "forged")}
    reply = web.get(service.url + "/request/", headers=kept | dropped)
    added = {
        "X-Forwarded-For": "127.0.0.1",
        "X-Forwarded-Proto": "http",
        "Forwarded": f'for=127.0.0.1;host="{service.authority}";proto=http',
        "X-Request-Id": reply.headers["X-Request-Id"],
    }
    assert reply.json()["headers"] == {name: [value] for name, value in (kept | added).items()}


def test_a_callers_request_id_is_kept(service):
    seen = web.get(service.url + "/request/", headers={"X-Request-Id": "mine"}).json()["headers"]
    assert seen["X-Request-Id"] == ["mine"]


def test_cookies_that_http2_sends_apart_are_joined(service):
    seen = json.loads(over_http2(service.url + "/request/", {"cookie": ["a=1", "b=2"]})["body"])
    assert seen["headers"]["Cookie"] == ["a=1; b=2"]


def test_the_gateway_answers_knatives_probes_itself(service):
    def probe(value: str, **more: str) -> web.Reply:
        return service.space.request(service.name, K_Network_Probe=value, **more)

    assert probe("queue").text == "queue"
    echoed = probe("probe", K_Network_Hash="abc")
    assert (echoed.status, echoed.headers["K-Network-Hash"], echoed.text) == (200, "abc", "")
    assert [probe(value).status for value in ("probe", "other")] == [400, 400]


def test_replies_with_no_body_have_none_and_leave_the_connection_usable(service):
    with web.Connection(service.url) as connection:
        for method, code in ("HEAD", 200), ("GET", 204), ("GET", 304):
            path = f"/protocols/status?code={code}"
            reply = connection.request(path, method)
            assert (reply.status, reply.body) == (code, b"")
            reply = over_http2(service.url + path, {":method": method})
            assert (reply["headers"][":status"], reply["body"]) == (code, "")
        assert connection.request("/", "HEAD").headers["Content-Length"] == "5"
        assert connection.request("/").text == "hello"


@pytest.mark.both_backends
def test_bodies_stream_both_ways_at_once_and_end_with_trailers(service):
    headers = "Transfer-Encoding: chunked", "Trailer: X-Sum", "TE: trailers"
    with service.open("POST /protocols/echo", *headers) as connection:
        for word in b"one", b"two":
            connection.sendall(b"3\r\n%s\r\n" % word)
            read_until(connection, word + b"\r\n")
        connection.sendall(b"0\r\nX-Sum: 6\r\n\r\n")
        assert read_until(connection, b"\r\n\r\n") == b"0\r\nx-sum: 6\r\n\r\n"
    reply = over_http2(
        service.url + "/protocols/echo", {":method": "POST", "trailer": "x-sum"}, "abc", {"x-sum": "3"}
    )
    assert (reply["body"], reply["trailers"]) == ("abc", {"x-sum": "3"})


@pytest.mark.both_backends
def test_a_body_larger_than_every_buffer_comes_back_whole(service):
    sent = os.urandom(24 << 20)
    with web.Connection(service.url) as connection, ThreadPoolExecutor() as threads:
        connection.send("/protocols/echo", "POST", headers={"Content-Length": str(len(sent))})
        upload = threads.submit(connection.http.sock.sendall, sent)
        assert connection.reply().body == sent
        upload.result()


def test_the_container_decides_whether_a_large_body_is_sent(services):
    headers = "Expect: 100-continue", "Content-Length: 100000"
    with services["http1"].open("PUT /protocols/status?code=413", *headers) as connection:
        assert read_until(connection, b"\r\n").startswith(b"HTTP/1.1 413 ")
    for service in services.values():
        with service.open("PUT /protocols/echo", *headers) as connection:
            assert read_until(connection, b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
            connection.sendall(b"first")
            read_until(connection, b"first")


@pytest.mark.parametrize("first", ["", "begun"])
@pytest.mark.both_backends
def test_a_caller_that_leaves_cancels_its_request(service, first):
    query = f"first={first}&end"
    with service.open(f"GET /protocols/stall?{query}") as connection:
        service.await_log(f"stalling {query}")
        read_until(connection, first.encode())
    service.await_log(f"cancelled {query}")


def test_a_dropped_connection_is_a_502_whose_cause_only_the_operator_sees(service):
    reply = web.request(service.url + "/protocols/abort", "POST")
    assert (reply.status, reply.reason) == (502, "connection_failed")
    assert reply.json().keys() == {"reason", "message", "requestId"}
    assert "the container gave no reply in HTTP/" in service.logs()
    assert web.get(service.url).text == "hello"


def test_functions_are_served_over_http2_too(server, name):
    url = server.serve(name, "python", HOST_AND_BODY)
    reply = over_http2(url, {":method": "POST", ":authority": "front:1"}, " said")
    assert (reply["headers"][":status"], reply["body"], reply["streams"]) == (200, "front:1 said", 128)
    missing = over_http2(url + "-not", {":method": "HEAD"})
    assert (missing["headers"][":status"], missing["body"]) == (404, "")


@pytest.mark.parametrize("cut", [1, 16, 23])
def test_an_http2_preface_may_come_in_parts(server, cut):
    preface, settings = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\0\0\0\4\0\0\0\0\0"
    with socket.create_connection(("127.0.0.1", urlsplit(server.gateway).port), PATIENCE) as caller:
        caller.sendall(preface[:cut])
        # By this reply, the gateway has had its turn to read the first part.
        web.get(server.gateway)
        caller.sendall(preface[cut:] + settings)
        assert caller.recv(len(settings), socket.MSG_WAITALL)[3:] == settings[3:]
