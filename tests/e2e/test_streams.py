"""Bodies stream both ways, at the pace of their reader, and a caller who leaves frees its slot."""

import hashlib
import http.client
import select
import time

import pytest
from harness import wait_until

MEBIBYTE = 1 << 20
MEBIBYTES = 256
# A stall can be seen only as a time with no progress. A slow machine makes that easier, not harder.
QUIET_SECONDS = 1
# A type that no body parser claims.
OPAQUE = {"Content-Type": "application/x-opaque"}


def block(number: int) -> bytes:
    return bytes([number % 256]) * MEBIBYTE


def test_a_large_download_waits_for_its_reader(probe):
    response = probe.apply().connect().send(f"/download?mebibytes={MEBIBYTES}").response()
    wait_until(lambda: "producing" in probe.logs())
    produced = None
    while produced != (produced := probe.logs().count("producing")):
        time.sleep(QUIET_SECONDS)
    assert produced < MEBIBYTES // 2
    assert [number for number in range(MEBIBYTES) if response.read(MEBIBYTE) != block(number)] == []
    assert response.read() == b""


def test_a_large_upload_waits_for_its_reader(probe, gate):
    headers = {"Content-Length": str(MEBIBYTES * MEBIBYTE), **OPAQUE}
    connection = probe.apply().connect().send(f"/digest?{gate.query}", "POST", headers=headers)
    wire, digest, stalled = connection.http.sock, hashlib.sha256(), False
    for number in range(MEBIBYTES):
        unsent = memoryview(block(number))
        digest.update(unsent)
        while unsent:
            if not stalled and not select.select([], [wire], [], QUIET_SECONDS)[1]:
                stalled = True
                gate.arrival().release()
            unsent = unsent[wire.send(unsent) :]
        assert stalled or number < MEBIBYTES // 2, "hearth keeps taking a body that nobody reads"
    assert connection.reply().json()["sha256"] == digest.hexdigest()


@pytest.mark.both_backends
def test_a_chunked_upload_reaches_the_handler_before_it_ends(probe, gate):
    parts = [b"a", block(1), b"z" * 70_000]

    def body():
        yield parts[0]
        gate.arrival().release()
        yield from parts[1:]

    reply = probe.apply().request(f"/digest?{gate.query}", "POST", body=body(), headers=OPAQUE)
    assert reply.json()["sha256"] == hashlib.sha256(b"".join(parts)).hexdigest()


def test_a_reply_reaches_a_caller_whose_upload_was_not_read(probe):
    reply = probe.apply(concurrency=1).request("/", "POST", body=block(0) * 4, headers=OPAQUE)
    assert probe.get()["instance"] == reply.json()["instance"]


@pytest.mark.both_backends
def test_server_sent_events_arrive_one_by_one(probe, gate):
    response = probe.apply().connect().send(f"/events?{gate.query}").response()
    assert response.headers["Content-Type"].startswith("text/event-stream")
    for number in range(3):
        assert response.readline() + response.readline() == f"data: {number}\n\n".encode()
        gate.arrival().release()
    assert response.read() == b""


@pytest.mark.both_backends
def test_a_stream_that_fails_is_cut_and_does_not_look_complete(probe, gate):
    response = probe.apply().connect().send(f"/events?fail=yes&{gate.query}").response()
    for _ in range(3):
        gate.arrival().release()
    with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
        response.read()
    wait_until(lambda: "a private particular" in probe.logs())


@pytest.mark.both_backends
def test_a_cancelled_stream_is_closed_and_its_instance_serves_on(probe):
    instance = probe.apply(concurrency=1).get()["instance"]
    with probe.connect() as connection:
        assert connection.send("/ticks").response().readline() == b"0\n"
    wait_until(lambda: "the stream was closed" in probe.logs())
    assert probe.get()["instance"] == instance


def test_a_cancelled_upload_frees_its_slot(probe):
    with probe.apply(concurrency=1, functionTimeout=600).connect() as connection:
        connection.send("/digest", "POST", body=b"part", headers={"Content-Length": str(MEBIBYTE), **OPAQUE})
        probe.wait_for(inFlight=1)
    probe.wait_for(inFlight=0)
    assert probe.request().status == 200


def test_a_cancelled_request_frees_its_slot_though_its_handler_never_returns(probe, gate):
    with probe.apply(concurrency=1, functionTimeout=600).hold(gate):
        gate.arrival()
    assert probe.request().status == 200


@pytest.mark.both_backends
def test_a_request_cancelled_in_the_queue_never_runs(probe, gate):
    running = probe.apply(concurrency=1).hold(gate)
    arrival = gate.arrival()
    with probe.connect().send("/say?text=cancelled"):
        probe.wait_for(waiting=1)
    probe.wait_for(waiting=0)
    arrival.release()
    assert running.reply().status == 200
    probe.get("/say", text="later")
    wait_until(lambda: "later" in probe.logs())
    assert "cancelled" not in probe.logs()
