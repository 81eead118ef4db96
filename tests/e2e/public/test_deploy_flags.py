"""`deploy --host`, `--private` and their ways back, on a server with no HTTPS."""

from pathlib import Path

import pytest
from e2e.probe import Probe
from harness import manifests, web
from harness.dev import Dev
from harness.knative import SERVING
from harness.kubernetes import FISSION

MAPPINGS = "/apis/serving.knative.dev/v1beta1/namespaces/default/domainmappings"
KEY = {"Authorization": "Bearer a-key-that-is-long-enough-to-pass"}


@pytest.fixture
def code(tmp_path, name):
    """Writes the function, which answers with that text."""

    def write(text: str = "one") -> Path:
        path = tmp_path / f"{name}.py"
        path.write_text(f"def main():\n    return {text!r}\n")
        return path

    return write


def at_host(server, host: str, path: str = "") -> str:
    return server.gateway.replace("127.0.0.1", host) + path


def status(url: str) -> int:
    return web.request(url).status


def guard(server, name: str, path: str) -> None:
    server.apply(manifests.secret(name, ci=KEY["Authorization"].split()[1]))
    server.kubernetes().call("PATCH", path, {"metadata": {"annotations": {"hearth/auth-keys": name}}})


def refusal(server, *args) -> str:
    result = server.run("deploy", *args, check=False)
    assert (result.returncode != 0, result.stdout) == (True, "")
    return result.stderr


def test_a_function_keeps_its_host_until_that_is_taken_away(server, name, code):
    first = server.run("deploy", code(), f"--host={name}.test")
    assert (first.stdout.strip(), "plain HTTP" in first.stderr) == (
        at_host(server, f"{name}.test", "/"),
        True,
    )
    assert web.get(server.gateway, headers={"Host": f"{name}.test"}).text == "one"
    url = server.deploy(code(), f"--host={name}.localhost")
    assert url == at_host(server, f"{name}.localhost", "/")
    assert (web.get(f"{url}any/path").text, status(f"{server.gateway}/{name}")) == ("one", 404)
    assert (server.deploy(code("two")), web.get(url).text) == (url, "two")
    assert server.function(name)["url"] == url
    assert server.deploy(code("two"), "--no-host") == f"{server.gateway}/{name}"
    assert status(url) == 404
    hosted = server.deploy(code("two"), f"--host={name}.localhost")
    assert (server.deploy(code("two"), "--private"), status(hosted)) == (f"http://router.fission/{name}", 404)


def test_a_private_function_stays_so_through_every_kind_of_release(server, name, code):
    public = server.deploy(code())
    private = server.deploy(code("two"), "--private")
    assert (private, status(public)) == (f"http://router.fission/{name}", 404)
    assert server.run("invoke", name).stdout.strip() == "two"
    assert "two" in str(Probe(server, f"{name}-caller", "python").apply().get("/call", url=private))

    assert server.deploy(code("three")) == private
    for command in [
        ["rollback", name],
        ["deploy", code("four"), "--canary=50", "--hold"],
        ["traffic", name, "canary=100"],
    ]:
        server.run(*command)
        assert status(public) == 404, command
    assert "add --public" in refusal(server, code(), f"--host={name}.localhost")
    assert "has no --canary" in refusal(server, code(), "--public", "--canary")
    assert (server.deploy(code(), "--public"), web.get(public).text) == (public, "one")


def test_code_that_does_not_load_closes_a_route_but_opens_none(server, name, code):
    public, broken = server.deploy(code()), code()
    broken.write_text("raise RuntimeError\ndef main():\n    pass\n")
    for flag in "--private", "--public":
        assert "RuntimeError" in refusal(server, broken, flag)
        assert status(public) == 404


def test_a_guard_outlasts_deploys_and_covers_the_copy_that_dev_makes(server, name, code, tmp_path):
    server.deploy(code())
    guard(server, name, f"{FISSION}/httptriggers/{name}")
    for flags in [], ["--public"], [f"--host={name}.localhost"]:
        url = server.deploy(code("two"), *flags)
        assert (status(url), web.get(url, headers=KEY).text) == (401, "two")
    (tmp_path / "output").mkdir()
    with Dev(server, tmp_path / "output", [code("three")]) as dev:
        assert (status(dev.url()), web.get(dev.url(), headers=KEY).text) == (401, "three")


def test_apply_keeps_a_guard_that_it_did_not_set_and_says_when_its_own_goes(server, name, code):
    url, trigger = server.deploy(code()), manifests.trigger(name)
    server.apply(trigger | {"metadata": {"name": name, "annotations": {"hearth/max-body": "1Ki"}}})
    guard(server, name, f"{FISSION}/httptriggers/{name}")
    said = server.apply(trigger).stderr
    assert "keeps hearth/auth-keys" in said and "no longer has hearth/max-body" in said
    assert status(url) == 401
    slip = trigger | {"metadata": {"name": name, "annotations": {"rate-limit": "1/s"}}}
    assert "did you mean hearth/rate-limit?" in server.apply(slip).stderr


def test_a_function_with_no_open_route_is_not_given_one_and_another_route_is_not_overlooked(
    server, name, code
):
    public = server.deploy(code())
    server.kubernetes().call("DELETE", f"{FISSION}/httptriggers/{name}")
    assert "had no open route" in server.run("deploy", code()).stderr
    assert status(public) == 404
    server.apply(manifests.trigger(f"{name}-other", name))
    assert f"HTTPTrigger {name}-other also leads to it" in refusal(server, code(), "--private")


def test_an_image_keeps_its_host_and_that_hosts_guard(server, server_image, name):
    flags, old, new = (
        ["--image", server_image, f"--name={name}"],
        f"{name}.localhost",
        f"new.{name}.localhost",
    )
    url = server.run("deploy", *flags, f"--host={old}").stdout.strip()
    assert (url, web.get(url).text) == (at_host(server, old), "hello")
    assert server.run("deploy", *flags).stdout.strip() == url
    assert "leads to" in refusal(server, "--image", server_image, f"--name={name}-other", f"--host={old}")

    guard(server, name, f"{MAPPINGS}/{old}")
    moved = server.run("deploy", *flags, f"--host={new}").stdout.strip()
    assert (status(moved), web.get(moved, headers=KEY).text) == (401, "hello")
    assert old not in server.kubernetes().names(MAPPINGS)
    server.run("delete", name)
    assert new not in server.kubernetes().names(MAPPINGS)
    assert name not in server.kubernetes().names(f"{SERVING}/services")


def test_a_private_image_has_no_public_host_until_it_is_made_public(server, server_image, name):
    flags, public = ["--image", server_image, f"--name={name}"], at_host(server, f"{name}.default.localhost")
    mapped = server.run("deploy", *flags, f"--host={name}.localhost").stdout.strip()
    private = server.run("deploy", *flags, "--private").stdout.strip()
    assert (private, status(public), status(mapped)) == (f"http://{name}.default.svc.cluster.local", 404, 404)
    assert server.run("deploy", *flags, "--env=GREETING=new", "--canary=50").stdout.strip() == private
    assert status(at_host(server, f"canary-{name}.default.localhost")) == 404
    server.run("rollback", name)
    assert (status(public), server.run("invoke", name).stdout.strip()) == (404, "hello")
    assert "add --public" in refusal(server, *flags, f"--host={name}.localhost")
    assert (server.run("deploy", *flags, "--public").stdout.strip(), web.get(public).text) == (
        public,
        "hello",
    )
    server.run("delete", name)


@pytest.mark.parametrize("flags", [["--host=https://a.test"], ["--host=a.test", "--private"]])
def test_flags_that_make_no_sense_are_refused(server, code, flags):
    assert "--host" in refusal(server, code(), *flags)
