"""Probes, restarts, and the end of an instance."""

import pytest
from e2e.containers.boxes import Box, mount, steps
from e2e.sandbox.test_no_survivors import all_end
from harness import apps, knative, wait_until, web

HEALTH = {"httpGet": {"path": "/box/health"}}
KEEN = {"periodSeconds": 1, "failureThreshold": 1, "timeoutSeconds": 30}
SIGQUIT, SIGTERM = 3, 15


def needs(path: str) -> dict:
    return {"exec": {"command": ["server", "box", f"need={path}", "exit=0"]}}


def write_inside(box: Box, path: str) -> None:
    """For a container that gets no request."""
    [process] = wait_until(lambda: [it for it in box.processes() if it.leads_a_namespace()])
    with open(f"/proc/{process.pid}/root{path}", "w"):
        pass


def test_an_exec_probe_runs_inside_and_holds_traffic_back(users_box):
    volumes = [{"name": "signs", "emptyDir": {}}]
    probe = needs("/signs/ready") | {"timeoutSeconds": 30, "periodSeconds": 1}
    users_box.create(steps(readinessProbe=probe, volumeMounts=[mount("signs", "/signs")]), volumes=volumes)
    assert "/signs/ready: no such file" in users_box.says("exited with status 1")
    write_inside(users_box, "/signs/ready")
    assert web.get(users_box.ready().url).text == "hello"


def test_the_initial_delay_is_honoured(box):
    own = box.serve(steps(readinessProbe=HEALTH | {"initialDelaySeconds": 2})).do("self")
    # The delay runs from before the program has read its clock.
    assert own["firstProbe"] > 1


def test_probing_is_immediate_whatever_the_period(box):
    assert box.serve(steps(readinessProbe=HEALTH | {"periodSeconds": 3600})).do("self")["probes"] == 1


def test_an_idle_instance_with_the_default_probe_is_left_alone(box):
    clock = Box(box.server, f"{box.name}-clock").serve(steps(readinessProbe=HEALTH | KEEN))
    [process] = box.serve().processes()

    def connections() -> str:
        names, values = (line.split() for line in process.read("net/snmp").splitlines() if "Tcp:" in line)
        return values[names.index("PassiveOpens")]

    before, began = connections(), clock.do("self")["probes"]
    wait_until(lambda: clock.do("self")["probes"] > began + 1)
    assert connections() == before
    clock.delete()


def test_readiness_is_followed_after_the_start(box):
    box.serve(steps(readinessProbe=HEALTH | KEEN), annotations=knative.scaling(max_scale=1))
    box.do("sicken", value="yes")
    wait_until(lambda: not box.status_of()["ready"])
    assert box.status_of()["restartCount"] == 0


def test_a_failed_liveness_probe_restarts_the_container_in_place(users_box):
    container = steps(
        "write=/kept/runs=x", livenessProbe=HEALTH | KEEN, volumeMounts=[mount("kept", "/kept")]
    )
    box = users_box.serve(container, volumes=[{"name": "kept", "emptyDir": {}}])
    box.do("write", "/lost")
    box.do("sicken", value="yes")
    wait_until(lambda: (status := box.status_of())["restartCount"] == 1 and status["ready"])
    assert box.do("read", "/kept/runs") == "xx"
    assert "no such file" in box.error("read", "/lost")
    wait_until(lambda: box.do("self")["probes"] > 0)
    [event] = [it for it in box.events() if it["reason"] == "ContainerRestarted"]
    assert event["type"] == "Warning" and "failed its liveness probe" in event["message"]
    assert "container_restarted: the container" in box.server.run("describe", box.name).stdout
    assert box.log().count("restarts it") == event["count"]


def test_a_failed_startup_probe_restarts_the_container(box):
    box.create(steps("say=born", startupProbe=needs("/never") | KEEN, readinessProbe=HEALTH))
    wait_until(lambda: box.condition() and box.server.logs(box.name).count("born") > 1)
    assert "failed its startup probe" in box.server.logs(box.name)
    assert box.condition()["status"] == "Unknown"


def test_a_sidecar_that_exits_is_restarted_beside_the_server(box):
    sidecar = steps(name="sidecar", env={"LISTEN": ":9000"}, readinessProbe={"tcpSocket": {"port": 9000}})
    first = box.serve(steps(ports=[{"containerPort": 8080}]), sidecar).do("self")["instance"]
    web.request(f"{box.url}/fetch?url=http://localhost:9000/box/step?path=exit=1")
    wait_until(lambda: (status := box.status_of("sidecar"))["restartCount"] == 1 and status["ready"])
    assert box.do("self")["instance"] == first


def stop(box: Box) -> str:
    """Makes its one instance needless, and returns the log once that has gone."""
    with all_end(box.processes()):
        template = knative.service(box.name, knative.container(env={"GREETING": "next"}))["spec"]["template"]
        box.api.call("PATCH", f"{knative.SERVING}/services/{box.name}", {"spec": {"template": template}})
    return box.server.logs(box.name)


def test_every_container_gets_its_own_stop_signal(box):
    main = steps(f"trap={SIGQUIT}", image=box.image(StopSignal="SIGQUIT"), ports=[{"containerPort": 8080}])
    sidecar = steps(f"trap={SIGTERM}", env={"LISTEN": ":9000"}, readinessProbe={"tcpSocket": {"port": 9000}})
    stop(box.serve(main, sidecar))
    wait_until(lambda: all(f"caught {it}" in box.server.logs(box.name) for it in ["quit", "terminated"]))


def test_a_process_1_with_no_handler_does_not_linger(users_box):
    assert "caught" not in stop(users_box.serve(steps(f"deafen={SIGTERM}")))


def test_the_child_of_a_deaf_process_1_gets_the_signal(users_box):
    stop(users_box.serve(steps(f"deafen={SIGTERM}", f"child=trap={SIGTERM}", "idle")))
    wait_until(lambda: "caught terminated" in users_box.server.logs(users_box.name))


def test_a_process_1_that_waits_for_signals_is_not_taken_for_deaf(users_box):
    box = users_box.serve(
        steps(f"deafen={SIGTERM}", "child=say=up", f"sigwait={SIGTERM}", "say=got it", "exit=0")
    )
    wait_until(lambda: "waiting" in box.log())
    stop(box)
    wait_until(lambda: "got it" in box.server.logs(box.name))


def test_a_container_can_save_its_work_when_the_server_stops(make_server):
    hearth = make_server()
    apps.load(hearth)
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    hearth.apply(
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "work"}, "spec": claim}
    )
    at_the_end = [f"deafen={SIGTERM}", f"sigwait={SIGTERM}", "write=/work/file=saved", "exit=0"]
    saver = steps(*at_the_end, name="saver", volumeMounts=[mount("work", "/work")])
    volumes = [{"name": "work", "persistentVolumeClaim": {"claimName": "work"}}]
    box = Box(hearth, "saver").serve(steps(ports=[{"containerPort": 8080}]), saver, volumes=volumes)
    wait_until(lambda: "waiting" in box.log("saver"))
    hearth.process.terminate()
    assert hearth.wait() == 0
    assert (hearth.data_dir / "state/claims/default/work/file").read_text() == "saved"


@pytest.mark.parametrize("end", ["kill", "stop"])
def test_nothing_outlives_the_server(container_user, end):
    with container_user.serve() as hearth:
        apps.load(hearth)
        container = steps("child=idle", "write=/own/file=x", volumeMounts=[mount("own", "/own")])
        assert (
            len(Box(hearth, "doomed").serve(container, volumes=[{"name": "own", "emptyDir": {}}]).processes())
            == 2
        )
        wait_until(lambda: any(it.read("comm") == "hearth-berth\n" for it in hearth.descendants()))
        with all_end(hearth.descendants()):
            getattr(hearth, end)()
        assert not list((hearth.data_dir / "state/instances").iterdir())
