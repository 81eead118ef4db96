"""`enable-build-step` against the real docker-registry."""

import contextlib
import hashlib
import subprocess

import pytest
from full.docker_registry import HTPASSWD, LOGIN, docker_registry, push
from harness import apps, manifests, node, phases, wait_until, web
from harness.kubeless import Home, deployment, function, returning
from harness.phases import TOOLS_IMAGE, box, configure, entry, offer, own_image, serving, step
from harness.registry import basic, pull_secret

CREDENTIALS = "kubeless-registry-credentials"
COMPILE = step("compilation", "cat main.txt needs > program && chmod +x program")


@pytest.fixture
def registry(tmp_path, pytestconfig):
    """The address of one that wants a login, and holds `base:1`. On a cluster it is not on loopback."""
    with docker_registry(tmp_path / "storage", tmp_path) as address:
        push(address, "base", apps.image(), "1")
    (tmp_path / "htpasswd").write_text(HTPASSWD)
    auth = {"htpasswd": {"realm": "tests", "path": str(tmp_path / "htpasswd")}}
    # The cluster has a network of its own, in which the kubelet speaks plain HTTP only to loopback.
    listen, host = (":0", node.ADDRESS) if pytestconfig.option.cluster else ("127.0.0.1:0", "127.0.0.1")
    with docker_registry(tmp_path / "storage", tmp_path, auth=auth, http={"addr": listen}) as address:
        yield f"{host}:{address.rsplit(':', 1)[1]}"


@pytest.fixture
def home(server, name):
    with Home(server, name) as own, phases.settings_restored(own):
        yield own


def pushed(home: Home, words: str, status: str = "True") -> dict:
    """Waits for the condition ImagePushed, and returns the Function's status."""
    seen = {}

    def is_said() -> bool:
        seen.update(home.get("Function", "it").get("status", {}))
        conditions = (it for it in seen.get("conditions", []) if it["type"] == "ImagePushed")
        return any(it["status"] == status and words in it["message"] for it in conditions)

    with contextlib.suppress(AssertionError):
        wait_until(is_said)
    assert is_said(), seen
    return seen


def tag(code: str, deps: str = "") -> str:
    return hashlib.sha256((code + deps).encode()).hexdigest()


@pytest.mark.both_backends
def test_a_built_function_is_pushed_and_its_image_runs(home, registry):
    apps.load(home.server, TOOLS_IMAGE, phases.tools_image())
    base = apps.load(home.server, f"{registry}/base:1")
    assert configure(home, enable_build_step="true", function_registry_tls_verify="false").status == 200
    offer(home, entry("baked", COMPILE, serving(base, GREETING="$(FUNC_HANDLER) of $(MOD_NAME)")))
    own = deployment(env=manifests.variables(PRIVATE="stays out"))
    home.deploy(function("it", "baked1", "code, ", deps="library", deployment=own))
    pushed(home, f"Secret {home.name}/{CREDENTIALS} does not exist", "False")
    assert "not pushed" in home.server.run("describe", "it", "-n", home.name).stdout

    home.put(pull_secret(CREDENTIALS, f"https://{registry}/v2/", "ada:incorrect-horse"))
    assert "horse" not in str(pushed(home, "refused the user name or password", "False"))
    assert home.call("it").text == "handle of main"

    home.put(pull_secret(CREDENTIALS, f"https://{registry}/v2/", LOGIN))
    image = pushed(home, f"{registry}/ada/it:{tag('code, ', 'library')}@sha256:")["image"]

    assert image in home.server.run("describe", "it", "-n", home.name).stdout

    nearby = registry.replace(node.ADDRESS, "127.0.0.1")
    copy = own_image("copy", image.replace(registry, nearby), pod={"imagePullSecrets": [{"name": "login"}]})
    home.put(pull_secret("login", nearby, LOGIN))
    home.put(copy)
    # A kubelet's first pull may come before it has seen the Secret.
    wait_until(lambda: home.call("copy").text == "handle of main")
    assert box(home, "copy", "read", path="/kubeless/program") == "code, library"
    assert "x" in box(home, "copy", "stat", path="/kubeless/program")["mode"]
    assert "PRIVATE" not in phases.variables(home, "copy")
    assert "ImagePushed" not in str(home.get("Function", "copy")["status"])


def test_a_workers_function_is_pushed_once_for_each_version(make_server, registry, tmp_path):
    home = Home(make_server(), "own")
    configure(home, enable_build_step="true")
    runtime = entry(
        "python", serving(f"{registry}/base:1"), version="3.8", imagePullSecrets=[{"imageSecret": "pull"}]
    )
    offer(home, runtime | {"fileNameSuffix": ".py"})
    home.put(pull_secret("pull", registry, LOGIN))
    home.put(pull_secret(CREDENTIALS, f"{registry}/team/functions", LOGIN))

    def on_worker(code, **spec) -> dict:
        manifest = function("it", "python", code, **spec)
        manifest["metadata"]["annotations"] = {"hearth/runtime": "python"}
        return manifest

    first, second = (returning("python", repr(it)) for it in ("first", "second"))
    home.deploy(on_worker(first))
    image = pushed(home, f"{registry}/team/functions/it:{tag(first)}@")["image"]
    home.deploy(own_image("copy", image, pod={"imagePullSecrets": [{"name": "pull"}]}))
    assert box(home, "copy", "read", path="/kubeless/main.py") == first

    home.restart()
    home.deploy(on_worker(second))
    last = pushed(home, tag(second))["image"]
    listing = web.get(
        f"http://{registry}/v2/team/functions/it/tags/list", headers={"Authorization": basic(LOGIN)}
    )
    assert sorted(listing.json()["tags"]) == sorted([tag(first), tag(second)])
    assert (tmp_path / "registry.log").read_text().count(
        f'"PUT /v2/team/functions/it/manifests/{tag(first)}'
    ) == 1

    home.put(on_worker({"other.py": second}))
    assert pushed(home, "there is no code to push", "False")["image"] == last
    home.deploy(on_worker(second, runtime="python3.7"))
    pushed(home, "no image of phase runtime for python3.7", "False")
    configure(home, enable_build_step="false")
    wait_until(lambda: "ImagePushed" not in str(home.get("Function", "it")["status"]))


def test_a_certificate_is_verified_unless_the_settings_waive_that(home, registry, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=unknown"]
    subprocess.run([*request, "-keyout", key, "-out", certificate], check=True)
    http = {"addr": "127.0.0.1:0", "tls": {"certificate": str(certificate), "key": str(key)}}
    (tmp_path / "secure").mkdir()
    with docker_registry(tmp_path / "secure/storage", tmp_path / "secure", http=http) as secure:
        configure(home, enable_build_step="true")
        offer(home, entry("baked", serving(f"{registry}/base:1"), imagePullSecrets=[{"imageSecret": "pull"}]))
        logins = pull_secret("pull", registry, LOGIN), pull_secret(CREDENTIALS, secure, LOGIN)
        home.deploy(*logins, function("it", "baked1", "code"))
        pushed(home, "certificate", "False")
        configure(home, function_registry_tls_verify="false")
        pushed(home, f"{secure}/ada/it:{tag('code')}@")
    # The base's layer came from the other registry.
    assert list((tmp_path / "secure").rglob(hashlib.sha256(apps.layer("server")).hexdigest()))
