"""What scripts/test-guest runs in its guest, as root, in this order. It is for no other machine."""

import functools
import json
import os
import signal
import subprocess
import sys
import time
import traceback
from pathlib import Path

from harness import manifests, waiting, web
from harness.load import Load

HERE = Path(__file__).parent
GATEWAY = "http://127.0.0.1"
UNIT_GROUP = Path("/sys/fs/cgroup/system.slice/hearth.service")
DATA = Path("/var/lib/hearth/data")
UNITS = ["hearth.socket", "hearth-https.socket", "hearth.service"]
MAX_PROCESSES = 1024
# Software emulation is slow.
web.PATIENCE = 600
wait_until = functools.partial(waiting.wait_until, timeout=web.PATIENCE)

checks = []


def check(function):
    checks.append(function)
    return function


def run(*command: str | Path, stdin: str = "") -> str:
    result = subprocess.run(command, input=stdin, capture_output=True, text=True)
    assert result.returncode == 0, f"{command} exited {result.returncode}:\n{result.stdout}{result.stderr}"
    return result.stdout


def unit(name: str) -> str:
    return run("systemctl", "show", "--value", "--property", name, "hearth").strip()


def journal() -> str:
    return run("journalctl", "--unit=hearth", "--output=cat")


def install() -> None:
    run("dpkg", "--install", *HERE.glob("hearth_*.deb"))
    assert unit("ActiveState") == "active"


def apply(*objects: dict) -> None:
    listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    run("hearth", "apply", "--timeout=600", "-", stdin=listing)


def function(name: str, limits: dict):
    code = (HERE / "function.py").read_text()
    spec = {"resources": {"limits": limits}, "functionTimeout": 600}
    apply(manifests.environment("py", "python", poolsize=0), manifests.package(name, "py", code))
    apply(manifests.function(name, "py", **spec), manifests.trigger(name))
    return lambda path: web.request(f"{GATEWAY}/{name}{path}")


def container(name: str, limits: dict):
    service = manifests.knative_service(name, "dev.local/server:1")
    service["spec"]["template"]["spec"]["containers"][0]["resources"] = {"limits": limits}
    apply(service)
    return lambda path: web.request(GATEWAY + path, headers={"Host": f"{name}.default.localhost"})


def counts(file: str, label: str, setting: str, value: str) -> int:
    """Added up over the instances' groups in which `setting` has that value."""
    groups = [it.parent for it in UNIT_GROUP.glob(f"*/*/{setting}") if it.read_text().strip() == value]
    return sum(int(dict(map(str.split, (it / file).read_text().splitlines()))[label]) for it in groups)


def assert_nothing_is_left() -> None:
    assert subprocess.run(["pgrep", "--list-full", "--uid", "hearth"]).returncode == 1
    assert not UNIT_GROUP.exists()
    assert "hearth" not in Path("/proc/self/mountinfo").read_text()
    assert not [
        *Path("/run").glob("hearth"),
        *Path("/tmp").glob("*hearth*"),
        *Path("/var/tmp").glob("*hearth*"),
    ]


@check
def the_package_installs_and_starts_with_the_whole_sandbox():
    assert run("stat", "--file-system", "--format=%T", "/sys/fs/cgroup").strip() == "cgroup2fs"
    install()
    assert run("systemctl", "is-enabled", *UNITS).split() == ["enabled"] * 3
    assert run("ps", "--format=user=", unit("MainPID")).strip() == "hearth"
    assert {"cpu", "memory", "pids"} <= set((UNIT_GROUP / "cgroup.subtree_control").read_text().split())
    assert int(next(UNIT_GROUP.glob("hearth-*/memory.max")).read_text()) < 2 << 30
    assert "warning" not in journal() and "/console/" not in journal()
    assert web.get("http://127.0.0.1:8081/hearth/v1/readyz").text == "ready\n"


@check
def apparmor_has_the_profile_only_if_it_understands_it():
    assert run("aa-enabled").strip() == "Yes"
    is_understood = Path("/etc/apparmor.d/abi/4.0").exists()
    assert Path("/etc/apparmor.d/hearth").exists() == is_understood
    assert Path(f"/proc/{unit('MainPID')}/attr/current").read_text().startswith("hearth") == is_understood
    run("systemctl", "reload", "apparmor")


@check
def root_finds_the_server_and_deploys_the_example():
    run("hearth", "deploy", "--timeout=600", HERE / "hello")
    assert web.get(f"{GATEWAY}/hello").text == "Hello, world!\n"
    run("hearth", "image", "import", HERE / "image.tar")


@check
def a_functions_memory_and_processes_are_limited():
    server = unit("MainPID")
    call = function("greedy", {"memory": "128Mi"})
    assert call("?use=memory&amount=64").text == "64"
    assert (reply := call("?use=memory&amount=256")).reason == "out_of_memory", reply
    assert call("?use=threads&amount=2000").text == str(MAX_PROCESSES)
    assert unit("MainPID") == server


@check
def a_functions_cpu_is_limited():
    call = function("busy", {"cpu": "500m"})
    throttled = functools.partial(counts, "cpu.stat", "nr_throttled", "cpu.max", "50000 100000")
    before = throttled()
    wait_until(lambda: call("").status == 200 and throttled() > before)


@check
def a_containers_memory_and_processes_are_limited():
    call = container("greedy-box", {"memory": "256Mi"})
    assert MAX_PROCESSES - 32 < call("/load/fork?count=2000").json() < MAX_PROCESSES
    assert call("/load/keep-memory?mib=128").status == 200
    assert (reply := call("/load/keep-memory?mib=512")).reason == "out_of_memory", reply
    wait_until(lambda: call("/").status == 200)


@check
def a_containers_cpu_is_limited():
    call = container("busy-box", {"cpu": "200m"})
    throttled = functools.partial(counts, "cpu.stat", "nr_throttled", "cpu.max", "20000 100000")
    assert call("/box/read?path=/sys/fs/cgroup/cpu.max").json() == "20000 100000\n"
    before = throttled()
    wait_until(lambda: call("/load/compute").status == 200 and throttled() > before)


@check
def a_restart_and_an_upgrade_fail_no_request():
    for name in ("greedy", "busy", "greedy-box", "busy-box"):
        run("hearth", "delete", name)
    with Load(f"{GATEWAY}/hello") as load:
        for change in (lambda: run("systemctl", "restart", "hearth"), install):
            before = unit("MainPID")
            change()
            assert unit("MainPID") != before
            wanted = load.texts.total() + 20
            wait_until(lambda wanted=wanted: load.texts.total() > wanted or load.failures)
    print(f"  {load.texts.total()} requests")


@check
def a_killed_server_comes_back():
    before = unit("MainPID")
    os.kill(int(before), signal.SIGKILL)
    wait_until(lambda: unit("MainPID") not in ("0", before))
    assert web.get(f"{GATEWAY}/hello").text == "Hello, world!\n"
    assert unit("NRestarts") == "1"


@check
def root_backs_it_up_and_restores_it():
    run("hearth", "backup", "/root/backup.tar.gz")
    run("systemctl", "stop", *UNITS)
    run("mv", DATA, f"{DATA}.old")
    run("hearth", "restore", "/root/backup.tar.gz", "--data-dir", DATA)
    run("systemctl", "start", "hearth")
    assert web.get(f"{GATEWAY}/hello").text == "Hello, world!\n"
    assert run("find", "/var/lib/hearth", "-not", "-user", "hearth") == ""


@check
def a_domain_uses_the_sockets_that_systemd_holds():
    with Path("/etc/hearth/config.yaml").open("a") as settings:
        settings.write("domain: guest.example.com\nacme-directory: https://127.0.0.1:1/nobody\n")
    run("systemctl", "restart", "hearth")
    endpoints = json.loads((DATA / "endpoints.json").read_text())
    assert (endpoints["https"], endpoints["domain"]) == ("https://127.0.0.1:443", "guest.example.com")


@check
def the_watchdog_is_fed():
    first = unit("WatchdogTimestampMonotonic")
    wait_until(lambda: unit("WatchdogTimestampMonotonic") != first)
    assert (unit("ActiveState"), unit("NRestarts")) == ("active", "0")


@check
def nothing_is_left_after_a_stop():
    run("systemctl", "stop", *UNITS)
    assert unit("Result") == "success"
    assert_nothing_is_left()


@check
def a_purge_keeps_the_data():
    run("systemctl", "start", "hearth")
    assert "its data is kept" in run("dpkg", "--purge", "hearth")
    assert_nothing_is_left()
    assert (DATA / "state/objects.sqlite").exists()
    assert not [it for top in ("/etc", "/var/cache") for it in Path(top).rglob("hearth*")]


if __name__ == "__main__":
    if "hearth.guest" not in Path("/proc/cmdline").read_text().split():
        sys.exit("this is only for the guest of scripts/test-guest")
    print(run("uname", "--kernel-release"), end="")
    for step in checks:
        began = time.monotonic()
        try:
            step()
        except Exception:
            traceback.print_exc()
            sys.exit(f"{journal()[-6000:]}\nFAILED {step.__name__}")
        print(f"ok {step.__name__} ({time.monotonic() - began:.0f} s)")
    print("ALL PASSED")
