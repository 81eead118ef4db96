"""What `--isolation` gives, and what it does where the machine allows less."""

import pytest
from e2e.sandbox.probes import UNREADABLE, Probe
from harness import manifests, wait_until

# Each user namespace has its own such limit, so the host's is untouched.
FORBID = 'echo 0 >/proc/sys/user/max_user_namespaces && exec setpriv --inh-caps=-all --ambient-caps=-all "$@"'
NO_USER_NAMESPACES = ["unshare", "--map-current-user", "--keep-caps", "sh", "-c", FORBID, "sh"]
NO_SYS_ADMIN = ["setpriv", "--bounding-set=-sys_admin", "--inh-caps=-sys_admin"]
REMEDY = "allow user namespaces"


@pytest.fixture
def no_namespaces(user) -> list[str]:
    """As root, like a container. As an ordinary user, like a distribution that forbids them."""
    return NO_SYS_ADMIN if user.uid == 0 else NO_USER_NAMESPACES


def refusal(hearth) -> str:
    hearth.launch()
    assert hearth.wait() == 1
    assert not (hearth.data_dir / "endpoints.json").exists()
    assert "--isolation full is not possible" in hearth.stderr()
    return hearth.stderr()


def test_none_serves_with_a_warning_and_hides_nothing(user):
    with user.serve("--isolation=none") as hearth:
        assert "no sandbox" in hearth.warnings()
        # This also shows that it is the sandbox that stops the probes in the other tests.
        for probe in Probe.serve_each_language(hearth, "probe").values():
            assert [probe.do("read", path) for path in hearth.canary_files] == [hearth.canary] * 2
            # Even here a function has no capabilities, which is enough to keep it out of root's processes.
            if user.uid != 0:
                assert hearth.canary in probe.do("read", f"/proc/{hearth.process.pid}/environ")
            assert probe.fetch(f"{hearth.internal}/hearth/v1/targets")["status"] == 401
            assert "clone user" in probe.allowed_system_calls()


def test_full_serves_as_root_with_no_warning(root):
    with root.serve("--isolation=full") as hearth:
        assert hearth.warnings() == ""
        for probe in Probe.serve_each_language(hearth, "probe").values():
            assert probe.do("link", "/proc/self") == "1"


def test_full_refuses_without_a_cgroup(ordinary):
    with ordinary.prepare("--isolation=full") as hearth:
        assert "no cgroup" in refusal(hearth)


def test_full_refuses_without_namespaces(user, no_namespaces):
    with user.prepare("--isolation=full", through=no_namespaces) as hearth:
        assert REMEDY in refusal(hearth)


def test_auto_falls_back_to_landlock_and_gives_the_remedy(user, no_namespaces):
    with user.serve(through=no_namespaces) as hearth:
        assert "Landlock and seccomp alone" in hearth.warnings()
        assert REMEDY in hearth.warnings()
        for probe in Probe.serve_each_language(hearth, "probe").values():
            assert probe.code_canary in probe.do("read", probe.do("code_path"))
            for path in [*hearth.canary_files, f"/proc/{hearth.process.pid}/environ"]:
                assert probe.error("read", path) in UNREADABLE


def test_a_function_that_needs_mounts_is_not_ready_after_a_restart_that_allows_none(make_server, name):
    server = make_server()
    server.apply(manifests.secret(name, token="t"))
    server.serve(name, "python", "def main(): return 'ok'", secrets=[{"name": name}])
    server.stop()
    server.args = ["--isolation=landlock"]
    server.start()
    wait_until(lambda: "needs a mount" in server.function(name)["message"])
    assert not server.function(name)["ready"]
