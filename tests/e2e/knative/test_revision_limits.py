"""The time limits in which a Revision differs from upstream's."""

from harness import apps, knative, wait_until, web
from harness.revisions import Subject


def test_an_instance_that_ignores_sigterm_is_killed_after_its_own_grace(subject):
    container = knative.container(env={"LINGER": "yes"})
    subject.create(container, annotations={"hearth/stop-grace": "1s"}, timeoutSeconds=600).serving()
    Subject(subject.server, subject.name).update(again="1").serving()
    wait_until(lambda: subject.pods() == [])
    assert "not leaving" in subject.whole_log().text


def test_no_default_cuts_a_longer_timeout_short(make_server, gatehouse, gate):
    server = make_server(f"--host-port={gatehouse.port}")
    apps.load(server)
    defaults = {"revision-timeout-seconds": "30", "revision-response-start-timeout-seconds": "1"}
    knative.configure(server, "defaults", defaults)
    patient = Subject(server, "patient").create(timeoutSeconds=120).serving()
    usual = Subject(server, "usual").create().serving()

    with web.Connection(patient.url) as connection:
        connection.send(f"/wait?{gate.query}")
        held = gate.arrival()
        assert web.request(f"{usual.url}/wait?{gate.query}").reason == "response_start_timeout"
        held.release()
        assert connection.reply().status == 200
