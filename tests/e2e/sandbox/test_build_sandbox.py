"""Builds run confined, for both kinds of user, with namespaces and without."""

import pytest
from e2e.builds.sources import GREETING_CODE, PROJECTS, Source, publish, script
from harness import manifests, write_files
from harness.origin import Origin, wheel


@pytest.fixture(scope="module")
def origin():
    with Origin() as own:
        publish(own)
        yield own


@pytest.fixture(scope="module", params=["auto", "landlock"])
def hearth(user, origin, request):
    """Told of the index by the files in its home, as an operator would."""
    with user.prepare(f"--isolation={request.param}") as server:
        wheels = write_files(server.home / "wheels", dict([wheel("local", "1.0", GREETING_CODE)]))
        pip = f"[global]\nindex-url = {origin.url}/pip\nfind-links = {wheels}\nrequire-virtualenv = true"
        write_files(server.home, {".config/pip/pip.conf": pip, ".npmrc": f"registry={origin.url}/npm"})
        server.env |= origin.settings() | {"PIP_INDEX_URL": "", "npm_config_registry": ""}
        server.env.pop("XDG_CONFIG_HOME", None)
        yield server.start()


def test_dependencies_come_from_where_the_operators_files_say(hearth, origin, language, name):
    files = dict(PROJECTS[language])
    if language == "python":
        files["requirements.txt"] += "local\n"
    assert Source(hearth, origin, name).apply(files, language) == "from a dependency"


def test_a_build_sees_its_own_files_and_nothing_of_the_operators(hearth, origin, name):
    hearth.apply(manifests.config_map(name, key="mine"))
    canaries = " ".join(map(str, hearth.canary_files))
    files = script(
        f"(env; cat {canaries} || true) > seen",
        f'for it in {canaries}; do if echo 2>/dev/null >> "$it"; then exit 1; fi; done',
        'test "$(id -u)" != 0',
        "mkdir -p ~/locked/in && chmod 500 ~/locked",
        f'cat "$CONFIGS_DIR/default/{name}/key" seen > made',
    )
    answer = Source(hearth, origin, name).apply(files, configmaps=[{"name": name}])
    assert answer.startswith("mine") and "SRC_PKG=" in answer and hearth.canary not in answer
    assert list(hearth.data_dir.glob("state/instances/*/build-*")) == []
