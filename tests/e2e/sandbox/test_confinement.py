"""What a function can and cannot see, write and do in the full sandbox."""

import re

import pytest
from e2e.sandbox.probes import UNREADABLE, Probe, canary
from e2e.sandbox.users import CANARY_VARIABLE
from harness import manifests, wait_until

OWN_SECRET, OTHER_SECRET = canary(), canary()
OWN_SECRET_FILE, OTHER_SECRET_FILE = "/secrets/default/own/token", "/secrets/default/other/token"
# All that is not the host's system folders or the kernel's.
SEARCHED = ["/userfunc", "/secrets", "/configs", "/etc/podinfo", "/tmp", "/dev/shm"]


def serve_with_secret(hearth, name: str, value: str) -> dict[str, Probe]:
    secret = manifests.secret(name, token=value)
    references = {"secrets": [{"name": name}], "envFrom": [{"secretRef": {"name": name}}]}
    return Probe.serve_each_language(hearth, name, secret, **references)


@pytest.fixture(scope="module")
def hearth(user):
    with user.serve() as server:
        yield server


@pytest.fixture(scope="module")
def probes(hearth):
    return serve_with_secret(hearth, "own", OWN_SECRET)


@pytest.fixture(scope="module")
def neighbours(hearth):
    return serve_with_secret(hearth, "other", OTHER_SECRET)


@pytest.fixture
def neighbour(neighbours, language):
    return neighbours[language]


def files_holding(probe: Probe, text: str) -> list[str]:
    return probe.do("run", "sh", "-c", 'grep -rlsF "$@"; [ $? -le 2 ]', "sh", text, *SEARCHED).split()


def all_in_proc(probe: Probe, file: str) -> str:
    return probe.do("run", "sh", "-c", f"cat /proc/[0-9]*/{file} | tr '\\0' ' '")


def status_field(status: str, name: str) -> list[str]:
    return re.search(rf"^{name}:(.*)$", status, re.MULTILINE)[1].split()


def test_the_data_and_home_folders_cannot_be_read(hearth, probe):
    assert probe.do("read", OWN_SECRET_FILE) == OWN_SECRET
    assert probe.do("read", f"/proc/self/root{OWN_SECRET_FILE}") == OWN_SECRET
    for path in [*hearth.canary_files, hearth.data_dir / "kubeconfig"]:
        assert path.is_file()
        assert probe.error("read", path) in UNREADABLE
        assert probe.error("read", f"/proc/self/root/..{path}") in UNREADABLE
        assert probe.error("read", f"/proc/{hearth.process.pid}/root{path}") in UNREADABLE
        assert probe.error("list", path.parent) in UNREADABLE


def test_hearths_environment_cannot_be_read(hearth, probe):
    environment = probe.do("environment")
    assert environment["token"] == OWN_SECRET
    assert CANARY_VARIABLE not in environment
    assert str(hearth.folder) not in str(environment)

    through_proc = all_in_proc(probe, "environ")
    assert OWN_SECRET in through_proc
    assert hearth.canary not in through_proc
    assert probe.error("read", f"/proc/{hearth.process.pid}/environ") in UNREADABLE


def test_another_functions_code_cannot_be_read(probe, neighbour):
    assert files_holding(probe, probe.code_canary) == [probe.do("code_path")]
    assert files_holding(neighbour, neighbour.code_canary)
    assert not files_holding(probe, neighbour.code_canary)


def test_another_functions_secret_cannot_be_read(probe, neighbour):
    assert neighbour.do("read", OTHER_SECRET_FILE) == OTHER_SECRET
    assert probe.error("read", OTHER_SECRET_FILE) in UNREADABLE
    assert files_holding(probe, OWN_SECRET) == [OWN_SECRET_FILE]
    assert not files_holding(probe, OTHER_SECRET)
    assert OTHER_SECRET not in str(probe.do("environment")) + all_in_proc(probe, "environ")


@pytest.mark.parametrize("folder", ["/tmp", "/dev/shm"])
def test_temporary_files_are_private(probe, neighbour, folder):
    path = f"{folder}/{canary()}"
    neighbour.do("write", path, "the neighbour's")
    assert probe.error("read", path) == "ENOENT"
    probe.do("write", path, "its own")
    assert probe.do("read", path) == "its own"
    assert neighbour.do("read", path) == "the neighbour's"


def test_only_its_own_processes_can_be_seen_or_signalled(hearth, probe, neighbour):
    own, other = probe.detach_child(), neighbour.detach_child()
    commands = all_in_proc(probe, "cmdline")
    assert own.command in commands
    assert other.command not in commands
    assert "hearth-keeper" not in commands
    probe.do("signal", int(probe.do("link", "/proc/self")), 0)
    for pid in (other.pid, other.parent, hearth.process.pid):
        assert probe.error("signal", pid, 0) == "ESRCH"


def test_nothing_outside_tmp_can_be_written(hearth, probe):
    probe.do("write", "/tmp/scribble", "x")
    new_files = [f"{folder}/scribble" for folder in ("", "/etc", "/dev", "/userfunc", "/secrets", "/configs")]
    for path in [*new_files, probe.do("code_path"), OWN_SECRET_FILE, "/etc/hosts", "/etc/podinfo/name"]:
        assert probe.error("write", path, "x") in {"EROFS", "EACCES"}, path
    for path in hearth.canary_files:
        assert probe.error("write", path, "x") in UNREADABLE
        assert path.read_text() == hearth.canary


def test_all_that_comes_from_the_host_is_mounted_read_only(probe):
    mounts = [line.split() for line in probe.do("read", "/proc/self/mountinfo").splitlines()]
    # Of mounts on the same place, the last is the one that shows.
    options = {fields[4]: fields[5].split(",") for fields in mounts}
    assert "ro" in options["/usr"]
    assert {place for place in options if "rw" in options[place]} == {"/tmp", "/dev/shm", "/proc"}


def test_it_has_no_capabilities_and_cannot_gain_any(probe):
    status = probe.do("read", "/proc/self/status")
    for kind in ("CapInh", "CapPrm", "CapEff", "CapAmb"):
        assert int(status_field(status, kind)[0], 16) == 0, kind
    assert status_field(status, "NoNewPrivs") == ["1"]
    assert status_field(status, "Seccomp") == ["2"]


def test_it_is_not_root_on_the_host(probe):
    status = probe.host_process().read("status")
    for kind in ("Uid", "Gid", "Groups"):
        assert "0" not in status_field(status, kind), kind


def test_it_cannot_make_namespaces_or_mounts(probe):
    assert probe.allowed_system_calls() == ["clone"]


def test_it_can_run_programs(probe):
    assert probe.do("run", "sh", "-c", "head -c 5 /dev/urandom | wc -c; id -un") == "5\nfunction\n"


def test_it_can_use_threads(probe):
    assert probe.do("negate_in_thread", 7) == -7


def test_it_can_share_work_with_other_processes(probe):
    assert probe.do("negate_in_process", 7) == -7


@pytest.mark.parametrize("device", ["/dev/stdout", "/dev/stderr"])
def test_what_it_writes_to_an_output_device_is_logged(hearth, probe, device):
    line = canary()
    probe.do("write", device, f"{line}\n")
    wait_until(lambda: line in hearth.logs(probe.name))


def test_it_has_the_systems_certificate_authorities(probe):
    script = "import ssl; print(ssl.create_default_context().cert_store_stats()['x509_ca'])"
    assert int(probe.do("run", "python3", "-c", script)) > 0


def test_podinfo_names_its_instance(probe):
    assert probe.do("read", "/etc/podinfo/namespace") == "default"
    assert probe.do("read", "/etc/podinfo/name").startswith(f"{probe.name}-")
