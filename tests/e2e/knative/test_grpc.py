"""gRPC, with a real client. Messages are raw bytes."""

import contextlib
import os
import queue

import grpc
import pytest
from e2e.knative.proxied import Proxied
from e2e.knative.space import Space
from harness import PATIENCE, Server


def channel_to(server: Server, authority: str) -> grpc.Channel:
    options = {"grpc.default_authority": authority, "grpc.enable_http_proxy": 0, "grpc.enable_retries": 0}
    return grpc.insecure_channel(server.gateway.removeprefix("http://"), list(options.items()))


@pytest.fixture(scope="module")
def service(server, server_image):
    with Space(server, "grpc") as space:
        yield Proxied.serve(space, "echo", "h2c")


@pytest.fixture
def channel(server, service):
    with channel_to(server, service.authority) as own:
        yield own


@contextlib.contextmanager
def conversation(channel: grpc.Channel):
    """Gives a function that sends a message and returns the answer."""
    messages = queue.SimpleQueue()
    answers = channel.stream_stream("/test.Echo/Each")(iter(messages.get, None), timeout=PATIENCE)
    try:
        yield lambda message: messages.put(message) or next(answers)
    finally:
        messages.put(None)
    assert (list(answers), answers.code()) == ([], grpc.StatusCode.OK)


def failure(channel: grpc.Channel, path: str, message: bytes = b"") -> tuple[grpc.StatusCode, str]:
    with pytest.raises(grpc.RpcError) as caught:
        list(channel.unary_stream(path)(message, timeout=PATIENCE))
    return caught.value.code(), caught.value.details()


@pytest.mark.both_backends
def test_a_unary_call_carries_metadata_both_ways(channel):
    sent = os.urandom(3 << 20)
    answer, call = channel.unary_unary("/test.Echo/Each").with_call(sent, PATIENCE, [("x-given", "1")])
    assert answer == sent
    assert (dict(call.initial_metadata())["x-first"], dict(call.trailing_metadata())) == (
        "1",
        {"x-last": "1"},
    )


@pytest.mark.both_backends
def test_either_side_may_stream_and_both_at_once(channel):
    assert list(channel.unary_stream("/test.Echo/Split")(b"abc", PATIENCE)) == [b"a", b"b", b"c"]
    assert channel.stream_unary("/test.Echo/Join")(iter([b"a", b"b"]), PATIENCE) == b"ab"
    with conversation(channel) as say:
        assert [say(b"one"), say(b"two")] == [b"one", b"two"]


def test_more_calls_than_a_connection_carries_all_succeed(channel):
    messages = [b"%d" % number for number in range(400)]
    calls = [channel.unary_unary("/test.Echo/Each").future(it, PATIENCE) for it in messages]
    assert [call.result() for call in calls] == messages


@pytest.mark.both_backends
def test_the_services_own_error_arrives(channel):
    assert failure(channel, "/test.Echo/Fail", b"not now") == (grpc.StatusCode.FAILED_PRECONDITION, "not now")


def test_cancelling_a_call_reaches_the_service(channel, service):
    call = channel.unary_stream("/test.Echo/Stall")(b"by choice", PATIENCE)
    assert next(call) == b"by choice"
    call.cancel()
    service.await_log("cancelled by choice")


def test_the_platforms_errors_are_grpc_errors(server, channel, space):
    dropped = grpc.StatusCode.UNAVAILABLE, "the container refused or dropped the connection"
    assert failure(channel, "/protocols/abort") == dropped
    with channel_to(server, space.host("missing")) as nowhere:
        assert failure(nowhere, "/test.Echo/Each") == (
            grpc.StatusCode.UNIMPLEMENTED,
            "no route matches this request",
        )
    with channel_to(server, Proxied.serve(space, "brief", "h2c", timeoutSeconds=1).authority) as brief:
        for path in "/protocols/stall", "/test.Echo/Stall":
            code, message = failure(brief, path)
            assert code == grpc.StatusCode.DEADLINE_EXCEEDED
            assert "timeoutSeconds" in message


def test_a_server_that_stops_lets_an_open_call_finish(private_space):
    server, service = private_space.server, Proxied.serve(private_space, "echo", "h2c")
    with channel_to(server, service.authority) as channel, conversation(channel) as say:
        assert say(b"before") == b"before"
        states = queue.SimpleQueue()
        channel.subscribe(states.put)
        assert states.get(timeout=PATIENCE) == grpc.ChannelConnectivity.READY
        server.process.terminate()
        assert states.get(timeout=PATIENCE) != grpc.ChannelConnectivity.READY
        assert say(b"after") == b"after"
    assert server.wait() == 0
