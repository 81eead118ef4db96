"""A container that starts as root and changes to another user, as the entry points of many images do."""

import re
import sys

import pytest
from e2e.containers.boxes import Box, mount, steps
from e2e.containers.test_container_volumes import claim, scratch_files
from e2e.sandbox.test_no_survivors import all_end
from e2e.sandbox.users import User, require_root
from harness import apps, images, knative, wait_until
from harness.kubernetes import CORE

BASE = 2_100_000_000
SIGTERM = 15
PATIENT = {"periodSeconds": 1, "timeoutSeconds": 30}
DATA = {"volumeMounts": [mount("kept", "/data")]}
ENTRY_POINT = ["give=/data=999", "become=999"]
# Runs its arguments as the root of a container does. Only a process that stays outside can write such maps.
WITH_SMALL_MAP = """
import ctypes, os, sys
inside, (reader, writer) = os.getpid(), os.pipe()
if os.fork() == 0:
    os.read(reader, 1)
    for ids in ["uid_map", "gid_map"]:
        with open(f"/proc/{inside}/{ids}", "w") as file:
            file.write("0 0 65536")
    os._exit(0)
assert ctypes.CDLL(None).unshare(0x10000000) == 0
os.write(writer, b"!")
assert os.wait()[1] == 0
os.execvp(sys.argv[1], sys.argv[1:])
"""


@pytest.fixture(autouse=True)
def under_root():
    require_root("give a container more than one user")


def status(text: str, field: str) -> list[str]:
    return re.search(rf"^{field}:(.*)", text, re.MULTILINE)[1].split()


def test_after_the_change_it_is_an_ordinary_user_with_its_output_and_tmp(box):
    image = box.image(images.folder("cache"), images.file("cache/old"), images.file("private", "", 0o600))
    box.serve(steps("give=/cache=101", "give=/cache/old=101", "become=101", image=image))
    [process] = box.processes()
    for field in ["Uid", "Gid", "Groups"]:
        assert set(status(box.do("read", "/proc/self/status"), field)) == {"101"}
        assert set(status(process.read("status"), field)) == {str(BASE + 101)}
    for path in ["/cache/new", "/cache/old", "/tmp/a", "/dev/shm/a", "/dev/null", "/dev/termination-log"]:
        box.do("write", path, "x")
    assert "permission denied" in box.error("write", "/bin/a")
    assert "permission denied" in box.error("read", "/private")
    box.do("write", "/dev/stderr", "as another user\n")
    wait_until(lambda: "as another user" in box.log())


def test_its_root_has_no_id_of_a_real_account_and_no_power_over_the_kernel(box):
    box.serve(steps(securityContext={"readOnlyRootFilesystem": True}))
    for ids in ["uid_map", "gid_map"]:
        assert box.do("read", f"/proc/self/{ids}").split() == f"0 65530 1 1 {BASE + 1} 65535".split()
    own = box.do("read", "/proc/self/status")
    assert status(own, "CapEff") == status(own, "CapBnd") == ["00000000000005fb"]
    assert status(own, "NoNewPrivs") == ["1"]
    assert box.error("unshare")
    for path in ["/bin/a", "/proc/sys/net/ipv4/ip_forward", "/sys/fs/cgroup/a"]:
        assert box.error("write", path, "1")


def test_a_dropped_capability_is_gone_from_probes_too(box):
    probe = {"exec": {"command": ["server", "box", "give=/tmp=5", "exit=0"]}, **PATIENT}
    box.create(steps("become=5", readinessProbe=probe, securityContext={"capabilities": {"drop": ["CHOWN"]}}))
    box.says("chown /tmp: operation not permitted")


def test_a_change_that_dropped_capabilities_forbid_gets_a_remedy(box):
    container = steps("become=101", securityContext={"capabilities": {"drop": ["ALL"]}})
    assert "securityContext.capabilities.drop forbids" in box.fail(container)["message"]


@pytest.mark.parametrize("group", [0, 50, 70000])
def test_an_exec_probe_runs_as_the_container_started(box, group):
    command = ["server", "box", "write=/tmp/probed=x", "exit=0"]
    probe = {"exec": {"command": command}, **PATIENT}
    change = ["become=101"] if group <= 65535 else []
    context = {"runAsGroup": group}
    box.serve(steps("write=/tmp/started=x", *change, readinessProbe=probe, securityContext=context))
    assert box.do("owner", "/tmp/started") == box.do("owner", "/tmp/probed") == [0, group]


def test_a_claim_serves_the_next_instance_and_can_be_deleted(box):
    box.serve(steps(*ENTRY_POINT, **DATA), volumes=[claim(box)]).do("write", "/data/note", "one ")
    box.request("step", "exit=0")
    box.do("write", "/data/note", "two")
    assert box.do("read", "/data/note") == "one two"
    folder = box.server.data_dir / "state/claims/default" / box.name
    assert (folder / "note").stat().st_uid == BASE + 999
    box.delete()
    box.api.call("DELETE", f"{CORE}/persistentvolumeclaims/{box.name}")
    wait_until(lambda: not folder.exists())


def test_a_scratch_volume_is_still_measured_and_removed(box):
    volumes = [{"name": "kept", "emptyDir": {"sizeLimit": "2Mi"}}]
    box.serve(steps(*ENTRY_POINT, **DATA), volumes=volumes).do("write", f"/data/{box.name}")
    [file] = scratch_files(box, box.name)
    box.request("fill", "/data/file", 3)
    wait_until(lambda: "kept passed its sizeLimit" in box.server.logs(box.name))
    wait_until(lambda: not file.parent.exists())


def test_an_init_container_can_give_a_volume_to_one_that_is_never_root(box):
    init = steps(*ENTRY_POINT, "write=/data/note=one ", "exit=0", **DATA)
    main = steps(securityContext={"runAsUser": 999, "runAsGroup": 999}, **DATA)
    box.serve(main, initContainers=[init], volumes=[{"name": "kept", "emptyDir": {}}])
    box.do("write", "/data/note", "two")
    assert (box.do("read", "/data/note"), box.do("owner", "/data/note")) == ("one two", [999, 999])
    box.do("write", f"/data/{box.name}")
    assert [file.stat().st_uid for file in scratch_files(box, box.name)] == [BASE + 999]


def test_its_var_log_is_collected_it_gets_its_stop_signal_and_it_ends_with_hearth(make_server, name):
    hearth = make_server()
    knative.configure(hearth, "observability", {"logging.enable-var-log-collection": "true"})
    apps.load(hearth)
    box = Box(hearth, name)
    probe = {"httpGet": {"path": "/box/health"}, "failureThreshold": 1, **PATIENT}
    first = ["become=101", f"trap={SIGTERM}", "write=/var/log/app.log=in a file\n"]
    box.serve(steps(*first, livenessProbe=probe))
    wait_until(lambda: "in a file" in box.log())
    box.do("sicken", value="yes")
    wait_until(lambda: "caught terminated" in box.log())
    wait_until(lambda: box.status_of()["restartCount"] == 1)
    box.do("step", "child=idle")
    wait_until(lambda: len(box.processes()) == 2)
    with all_end(box.processes()):
        hearth.kill()


def test_root_with_a_small_map_of_its_own_gives_one_user_and_the_remedy(hearth_binary, open_folder, name):
    root = User.of_the_suite(hearth_binary, open_folder)
    with root.serve(within=[sys.executable, "-c", WITH_SMALL_MAP]) as hearth:
        apps.load(hearth)
        assert "only one user" in Box(hearth, name).fail(steps("become=101"))["message"]
