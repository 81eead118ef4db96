"""Health and readiness, and the end of a drain."""

import signal

from harness import wait_until, web

ALIVE, READY = "/hearth/v1/healthz", "/hearth/v1/readyz"


def test_only_the_internal_side_tells_of_health_and_it_needs_no_token(server):
    assert web.get(server.internal + ALIVE).text == "alive\n"
    assert web.get(server.internal + READY).text == "ready\n"
    assert web.request(server.gateway + ALIVE).status == 404


def test_a_draining_server_is_alive_and_not_ready(private_probe, gate):
    server = private_probe.apply().server
    request, arrival = private_probe.hold(gate), gate.arrival()
    server.process.send_signal(signal.SIGTERM)
    wait_until(lambda: "waiting for requests" in server.stderr())
    reply = web.request(server.internal + READY)
    assert (reply.status, reply.text) == (503, "draining\n")
    assert web.get(server.internal + ALIVE).text == "alive\n"
    arrival.release()
    assert request.reply().status == 200
    assert server.wait() == 0


def test_a_drain_ends_at_its_timeout(make_server):
    server = make_server("--drain-timeout=1")
    code = "import time\ndef main():\n    print('begun', flush=True)\n    time.sleep(3600)\n"
    with web.Connection(server.serve("endless", "python", code, functionTimeout=3600)) as request:
        request.send()
        wait_until(lambda: "begun" in server.logs("endless"))
        server.process.send_signal(signal.SIGTERM)
        # Sooner than the default would allow.
        wait_until(lambda: "waiting for instances" in server.stderr(), timeout=29)
