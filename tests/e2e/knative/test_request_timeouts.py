"""A Revision's three timeouts, and requests that outlast their instance's replacement."""

import pytest
from e2e.knative.proxied import Proxied, manifest
from harness import knative, wait_until, web


@pytest.mark.parametrize(
    ("field", "reason"),
    [
        ("timeoutSeconds", "request_timeout"),
        ("responseStartTimeoutSeconds", "response_start_timeout"),
        ("idleTimeoutSeconds", "idle_timeout"),
    ],
)
@pytest.mark.both_backends
def test_a_504_names_the_limit_that_passed(space, field, reason):
    reply = web.request(Proxied.serve(space, **{field: 1}).url + "/protocols/stall")
    assert (reply.status, reply.reason) == (504, reason)
    assert f" {field}" in reply.json()["message"]


def test_a_reply_that_has_begun_ends_cleanly_with_a_notice(space):
    service = Proxied.serve(space, timeoutSeconds=4, idleTimeoutSeconds=2, responseStartTimeoutSeconds=2)
    with web.Connection(service.url) as silent, web.Connection(service.url) as busy:
        silent.send("/protocols/stall?first=begun,")
        busy.send("/protocols/drip")
        assert silent.reply().text == "begun,request timeout"
        assert busy.reply().text.lstrip(".") == "request timeout"
        assert silent.request("/").text == "hello"
    for line in "a request was idle for 2 s", "a request did not finish within 4 s", "cancelled first=begun,":
        service.await_log(line)


def test_the_wait_for_a_slot_counts(space):
    limits = {"containerConcurrency": 1, "responseStartTimeoutSeconds": 2}
    service = Proxied.serve(space, annotations=knative.scaling(max_scale=1), **limits)
    with web.Connection(service.url) as holder:
        assert holder.send("/protocols/drip").response().status == 200
        assert web.request(service.url).reason == "response_start_timeout"


@pytest.mark.both_backends
def test_a_request_begun_before_an_update_ends_on_its_own_instance(space, gate):
    service = Proxied.serve(space)
    with web.Connection(service.url) as connection:
        connection.send(f"/wait?{gate.query}")
        arrival = gate.arrival()
        space.serve(manifest(service.name, greeting="second"))
        assert web.get(service.url).text == "second"
        space.delete("Revision", "it-00001")
        wait_until(lambda: space.names("Revision") == ["it-00002"])
        arrival.release()
        reply = connection.reply()
    assert (reply.status, reply.text) == (200, arrival.instance)
