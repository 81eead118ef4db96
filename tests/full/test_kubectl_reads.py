"""What the real kubectl shows: tables, explanations, events, pods and logs."""

import contextlib
import re
import subprocess
import threading

import pytest
from e2e.probe import Probe
from harness import PATIENCE, manifests, wait_until

BROKEN = "import no_such_module"


@pytest.fixture
def probe(server, name):
    with Probe(server, name, "python") as own:
        yield own
    server.run("delete", name, check=False)


@pytest.fixture
def follow(kubectl):
    """Starts a kubectl that goes on printing, and returns its output."""
    with contextlib.ExitStack() as stops:

        def start(*args):
            process = stops.enter_context(
                subprocess.Popen(kubectl.command(*args), env=kubectl.env, stdout=subprocess.PIPE, text=True)
            )
            watchdog = threading.Timer(PATIENCE, process.kill)
            watchdog.start()
            stops.callback(watchdog.cancel)
            stops.callback(process.kill)
            return process.stdout

        yield start


def table(kubectl, *args) -> list[dict]:
    header, *rows = (re.split(" {3,}", line.strip()) for line in kubectl("get", *args).stdout.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


def pods(kubectl, name) -> dict[str, str]:
    """Their phases by name, oldest first."""
    listed = kubectl.get("pods", f"--selector=functionName={name}")["items"]
    listed.sort(key=lambda pod: int(pod["metadata"]["resourceVersion"]))
    return {pod["metadata"]["name"]: pod["status"]["phase"] for pod in listed}


def test_each_kind_has_columns_of_its_own(kubectl, probe):
    probe.apply(manifests.secret(probe.name, a="1", b="2"))
    ready = {"NAME": probe.name, "READY": "True"}
    for kind, expected in {
        "fn": ready | {"ENVIRONMENT": "probes-python", "EXECUTOR": "poolmgr", "REASON": "Serving"},
        "pkg": ready | {"ENVIRONMENT": "probes-python", "BUILD": "none", "REASON": "ArchiveReady"},
        "httptrigger": ready | {"PATH": f"/{probe.name}/*", "FUNCTION": probe.name, "REASON": "Serving"},
        "secret": {"NAME": probe.name, "TYPE": "Opaque", "DATA": "2"},
    }.items():
        [row] = table(kubectl, kind, probe.name)
        assert re.fullmatch(r"\d+[sm]\w*", row.pop("AGE"))
        assert row == expected
    assert table(kubectl, "namespace", "default")[0]["STATUS"] == "Active"


def test_a_table_can_be_widened_sorted_and_joined(kubectl, probe):
    probe.try_apply(code=BROKEN)
    only = f"--field-selector=metadata.name={probe.name}"
    [row] = table(kubectl, "fn", "-A", only, "-o", "wide", "--sort-by=.spec.environment.name")
    assert (row["NAMESPACE"], row["READY"], row["REASON"]) == ("default", "False", "LoadFailed")
    assert "no_such_module" in row["MESSAGE"]
    both = kubectl("get", "fn,pkg", only).stdout
    assert f"function.fission.io/{probe.name} " in both and f"package.fission.io/{probe.name} " in both


def test_a_watched_table_gets_a_row_for_each_change(probe, follow):
    probe.apply()
    lines = follow("get", "fn", probe.name, "--watch")
    assert "READY" in lines.readline() and "Serving" in lines.readline()
    probe.try_apply(code=BROKEN)
    assert any("LoadFailed" in line for line in lines)


def test_every_kind_is_explained(kubectl):
    # Without a version, kubectl takes Knative's services for the core ones.
    for resource, *_, version, _, _ in map(str.split, kubectl("api-resources").stdout.splitlines()[1:]):
        explanation = kubectl("explain", resource, f"--api-version={version}").stdout
        assert "metadata" in explanation and "no description" not in explanation, explanation
        assert "<empty>" not in explanation, explanation
    assert "120 by default" in kubectl("explain", "fn.spec.idletimeout").stdout
    assert "no image is pulled" in kubectl("explain", "environments.spec.imagepullsecret").stdout
    assert "secretKeyRef" in kubectl("explain", "fn.spec", "--recursive").stdout
    assert "does not exist" in kubectl("explain", "fn.spec.nonsense", check=False).stderr


def test_describe_tells_what_happened(kubectl, probe):
    probe.apply(resources={"limits": {"memory": "128Mi"}})
    assert probe.request("/allocate?mebibytes=1024").reason == "out_of_memory"
    assert [probe.request("/throw").status for _ in range(2)] == [500, 500]
    probe.try_apply(code=BROKEN)
    wait_until(lambda: "LoadFailed" in kubectl("events", "--for", f"function/{probe.name}").stdout)
    events = kubectl("describe", "fn", probe.name).stdout.partition("\nEvents:")[2]
    for expected in [
        r"Normal +Serving",
        r"Warning +OutOfMemory .*128 MiB",
        r"Warning +FunctionError .*\(x2 over",
        r"Warning +LoadFailed .*no_such_module",
    ]:
        assert re.search(expected, events), events
    rows = kubectl("get", "events", f"--field-selector=involvedObject.name={probe.name},reason=OutOfMemory")
    assert f"function/{probe.name}" in rows.stdout


def test_pods_come_and_go_with_instances_and_the_log_outlasts_them(kubectl, probe, follow):
    probe.apply()
    idle = {f"{probe.name}-idle": "Succeeded"}
    assert pods(kubectl, probe.name) == idle
    lines = follow("get", "pods", "--watch", f"--selector=functionName={probe.name}")
    assert "STATUS" in lines.readline() and "Idle" in lines.readline()

    probe.get("/say", text="before the end")
    own_name = probe.get("/file", path="/etc/podinfo/name")["content"]
    assert pods(kubectl, probe.name) == {own_name: "Running"}
    assert any(line.split()[:3] == [own_name, "1/1", "Running"] for line in lines)
    assert f"Function/{probe.name}" in kubectl("describe", "pod", own_name).stdout

    probe.apply(idletimeout=0)
    wait_until(lambda: pods(kubectl, probe.name) == idle)
    assert kubectl("logs", f"--selector=functionName={probe.name}").stdout == "before the end\n"


def test_each_line_is_in_the_log_of_one_pod(kubectl, probe, gatehouse, follow):
    gate = gatehouse.gate(probe.name)
    probe.callback(gate.release_all)
    probe.apply().get("/say", text="from the older")
    probe.hold(gate)
    arrival = gate.arrival()
    probe.get("/say", text="from the newer")
    older, newer = pods(kubectl, probe.name)
    wait_until(lambda: kubectl("logs", newer).stdout == "from the newer\n")
    lines = follow("logs", "--follow", older)
    assert lines.readline() == "from the older\n"
    arrival.release()
    probe.apply(version="second")
    assert lines.read() == ""
    assert older not in pods(kubectl, probe.name)


def test_a_log_can_be_cut_stamped_and_followed_from_zero(kubectl, probe, follow):
    probe.apply(code="print('loaded')\n" + "def main(): print('called'); return {}\n")
    lines = follow("logs", "--follow", f"{probe.name}-idle")
    assert lines.readline() == "loaded\n"
    probe.get()
    assert [lines.readline(), lines.readline()] == ["loaded\n", "called\n"]
    [pod] = pods(kubectl, probe.name)
    stamped = kubectl("logs", pod, "--tail=1", "--timestamps", "--since=1h").stdout
    assert re.fullmatch(r"\d{4}-[\d-]+T[\d:.]+Z called\n", stamped)
    assert kubectl("logs", pod, "--since-time=2999-01-01T00:00:00Z").stdout == ""


def test_a_pool_is_a_deployment(kubectl, probe):
    probe.apply(manifests.environment(probe.name, "python", poolsize=2))
    pool = f"poolmgr-{probe.name}"
    kubectl("wait", f"deployment/{pool}", "--for=condition=Available", f"--timeout={PATIENCE}s")
    assert table(kubectl, "deploy", pool)[0]["READY"] == "2/2"
    assert "2 desired" in kubectl("describe", "deploy", pool).stdout
    assert kubectl("logs", f"deploy/{pool}").stdout == ""
    assert len(table(kubectl, "pods", f"--selector=environmentName={probe.name},managed=true")) == 2
    kubectl("delete", "environment", probe.name)
    wait_until(lambda: kubectl("get", "deploy", pool, "--ignore-not-found").stdout == "")


def test_a_newdeploy_function_is_a_deployment(kubectl, probe):
    strategy = {"ExecutorType": "newdeploy", "MinScale": 2, "MaxScale": 3}
    probe.apply(InvokeStrategy={"ExecutionStrategy": strategy})
    kubectl("rollout", "status", f"deployment/newdeploy-{probe.name}", f"--timeout={PATIENCE}s")
    assert table(kubectl, "deploy", f"newdeploy-{probe.name}")[0]["READY"] == "2/2"
    assert len(table(kubectl, "pods", f"--selector=functionName={probe.name},executorType=newdeploy")) == 2


def test_the_installation_shows_and_cannot_be_changed(kubectl):
    installation = kubectl.within("fission")
    assert {"service/router", "deployment.apps/router"} <= set(installation("get", "all").stdout.split())
    assert "application=fission-storage" in installation("describe", "service", "storagesvc").stdout
    for command in ["delete service router", "scale deploy router --replicas=2", "label deploy router a=b"]:
        assert "read-only view" in installation(*command.split(), check=False).stderr
    assert "read-only view" in kubectl("run", "a", "--image=a", check=False).stderr
