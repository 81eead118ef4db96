"""`--isolation landlock`: what holds with no namespaces."""

import pytest
from e2e.sandbox.probes import SOURCES, Probe, canary
from e2e.sandbox.users import CANARY_VARIABLE
from harness import manifests, wait_until

SECRET = canary()


@pytest.fixture(scope="module")
def hearth(user):
    with user.serve("--isolation=landlock") as server:
        yield server


@pytest.fixture(scope="module")
def probes(hearth):
    variables = {"env": manifests.variables(PLAIN="plain"), "envFrom": [{"secretRef": {"name": "own"}}]}
    return Probe.serve_each_language(hearth, "own", manifests.secret("own", TOKEN=SECRET), **variables)


@pytest.fixture(scope="module")
def neighbours(hearth):
    return Probe.serve_each_language(hearth, "other")


def test_up_says_what_is_reduced(hearth):
    for words in (
        "Landlock and seccomp alone",
        "share this machine's network",
        "Secrets or ConfigMaps as files",
    ):
        assert words in hearth.warnings()


def test_variables_work(probe):
    environment = probe.do("environment")
    assert (environment["PLAIN"], environment["TOKEN"]) == ("plain", SECRET)


def test_a_secret_as_a_file_is_refused_with_the_cause(hearth, name, language):
    code = SOURCES[language].read_text()
    objects = manifests.routed_function(name, language, code, secrets=[{"name": name}])
    result = hearth.apply(manifests.secret(name, token=SECRET), *objects, check=False)
    assert result.returncode == 1
    function = hearth.function(name)
    assert not function["ready"]
    for text in (result.stderr, function["message"]):
        assert f"/secrets/default/{name}/token needs a mount" in text
        assert "variable" in text


def test_the_data_and_home_folders_can_be_neither_read_nor_written(hearth, probe):
    assert probe.code_canary in probe.do("read", probe.do("code_path"))
    for path in hearth.canary_files:
        assert probe.error("read", path) == "EACCES"
        assert probe.error("read", f"/proc/{hearth.process.pid}/root{path}") == "EACCES"
        assert probe.error("list", path.parent) == "EACCES"
        assert probe.error("write", path, "x") == "EACCES"
        assert probe.error("write", path.with_name("scribble"), "x") == "EACCES"
    assert probe.error("read", hearth.data_dir / "kubeconfig") == "EACCES"


def test_hearths_environment_cannot_be_read(hearth, probe):
    assert CANARY_VARIABLE not in probe.do("environment")
    assert SECRET in probe.do("run", "cat", "/proc/self/environ")
    assert probe.error("read", f"/proc/{hearth.process.pid}/environ") == "EACCES"


def test_another_functions_files_and_processes_are_out_of_reach(probe, neighbours, language):
    neighbour = neighbours[language]
    note = f"{neighbour.do('environment')['TMPDIR']}/note"
    neighbour.do("write", note, "private")
    child = neighbour.detach_child()
    for path in (note, neighbour.do("code_path"), f"/proc/{child.pid}/environ"):
        assert neighbour.do("read", path)
        assert probe.error("read", path) == "EACCES"
    neighbour.do("signal", child.pid, 0)
    assert probe.error("signal", child.pid, 0) == "EPERM"


def test_hearth_cannot_be_signalled(hearth, probe):
    assert probe.error("signal", hearth.process.pid, 0) == "EPERM"


def test_its_code_cannot_be_changed(probe):
    assert probe.error("write", probe.do("code_path"), "x") == "EACCES"


def test_it_cannot_make_namespaces_or_mounts(probe):
    assert probe.allowed_system_calls() == ["clone"]


def test_the_machines_shared_memory_is_closed_to_it(probe):
    assert probe.error("write", f"/dev/shm/{canary()}", "x") == "EACCES"


def test_it_can_use_threads_programs_and_its_log(hearth, probe):
    assert probe.do("negate_in_thread", 7) == -7
    assert probe.do("run", "sh", "-c", 'cd "$(mktemp -d)" && echo hello >note && cat note') == "hello\n"
    line = canary()
    probe.do("write", "/dev/stdout", f"{line}\n")
    wait_until(lambda: line in hearth.logs(probe.name))
