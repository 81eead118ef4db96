"""`hearth image pull` against the real docker-registry: open, with a password, and with tokens."""

import pytest
from full.docker_registry import HTPASSWD, LOGIN, TokenServer, docker_registry, push
from harness import images
from harness.images import ARCHITECTURE, image, layer_root, tar_of

WRONG_PASSWORD = "refused the user name or password in Secret"


@pytest.fixture(scope="module")
def storage(tmp_path_factory):
    """All registries here share it, so that the tests can push without a login."""
    return tmp_path_factory.mktemp("storage")


@pytest.fixture(scope="module")
def open_registry(storage, tmp_path_factory):
    with docker_registry(storage, tmp_path_factory.mktemp("registry")) as address:
        yield address


@pytest.fixture
def outcome(server, kubectl, name):
    """The digest or the error of a pull, with a Secret that kubectl makes."""

    def pull(address: str, repository: str, login: str = "") -> str:
        flags = []
        if login:
            user, password = login.split(":")
            flags = [f"--secret={name}"]
            kubectl("delete", "secret", name, "--ignore-not-found")
            details = [
                f"--docker-server={address}",
                f"--docker-username={user}",
                f"--docker-password={password}",
            ]
            kubectl("create", "secret", "docker-registry", name, *details)
        result = server.run("image", "pull", f"{address}/{repository}", *flags, check=False)
        assert "horse" not in result.stderr + server.stderr()
        return result.stderr if result.returncode else result.stdout.strip().split("@")[1]

    return pull


@pytest.mark.parametrize(("packing", "types"), [("zstd", images.OCI), ("gzip", images.DOCKER)])
def test_an_index_is_pulled_by_tag_and_by_digest(server, open_registry, outcome, name, packing, types):
    layer = tar_of({"hello": name})
    mine = image(layer, packing=packing, types=types)
    other = image(tar_of({"other": ""}), architecture="s390x", types=types)
    top = images.index({"linux/s390x": other, f"linux/{ARCHITECTURE}": mine}, types)
    push(open_registry, name, top)
    assert outcome(open_registry, name) == top.digest
    assert (layer_root(server, layer) / "hello").read_text() == name
    assert outcome(open_registry, f"{name}@{mine.digest}") == mine.digest
    for missing in ("absent", f"{name}:absent", f"{name}@{images.digest(b'')}"):
        assert "the registry has no such image" in outcome(open_registry, missing)


def test_a_password_is_needed_and_checked(storage, open_registry, outcome, tmp_path, name):
    top = image(tar_of({name: ""}))
    push(open_registry, name, top)
    (tmp_path / "htpasswd").write_text(HTPASSWD)
    auth = {"htpasswd": {"realm": "tests", "path": str(tmp_path / "htpasswd")}}
    with docker_registry(storage, tmp_path, auth=auth) as address:
        assert "it needs a login" in outcome(address, name)
        assert WRONG_PASSWORD in outcome(address, name, "ada:incorrect-horse")
        assert "the registry has no such image" in outcome(address, "absent", LOGIN)
        assert outcome(address, name, LOGIN) == top.digest
        assert "it needs a login" in outcome(address, name)


def test_tokens_are_fetched_with_and_without_a_login(storage, open_registry, outcome, tmp_path, name):
    tops = {side: image(tar_of({name: side})) for side in ("public", "private", "foreign")}
    for side, top in tops.items():
        push(open_registry, f"{side}/app", top)
    with TokenServer(tmp_path) as tokens, docker_registry(storage, tmp_path, auth=tokens.trust()) as address:
        assert outcome(address, "public/app") == tops["public"].digest
        assert tokens.hits["/token"] == 1
        assert "it needs a login" in outcome(address, "private/app")
        assert WRONG_PASSWORD in outcome(address, "private/app", "ada:incorrect-horse")
        assert outcome(address, "private/app", LOGIN) == tops["private"].digest
        assert "may not pull it" in outcome(address, "foreign/app", LOGIN)
