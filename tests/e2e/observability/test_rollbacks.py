"""`hearth history` and `hearth rollback`."""

import hashlib
import json

import pytest
from e2e.observability.released import Released
from harness import apps, kubeless, manifests, wait_until, web
from harness.kubernetes import FISSION
from harness.load import Load


@pytest.fixture
def app(server, name, tmp_path) -> Released:
    return Released(server, name, tmp_path)


@pytest.mark.both_backends
def test_each_rollback_goes_further_back_with_the_variables_of_its_version(app):
    app.deploy("'one ' + os.environ['WORD']", "--env", "WORD=hunter2")
    assert "no earlier version" in app.refusal("rollback")
    app.deploy("'two'")
    app.deploy("'three'")
    with Load(app.url) as load:
        assert app.shares("rollback") == {"4": 100}
        assert app.answers() == {"two"}
        app.run("rollback")
        load.await_more(2)
    assert app.answers() == {"one hunter2"}
    expected = ["rollback to 1", "rollback to 2", "code", "code, variable WORD", "created"]
    assert app.changes() == dict(zip("54321", expected, strict=True))
    table = app.run("history").stdout
    assert "5 (current)" in table
    assert "hunter2" not in table + json.dumps(app.history())
    assert "it has 5, 4, 3, 2, 1" in app.refusal("rollback", "--to", "9")
    assert "cannot be used with" in app.run("rollback", "3", "--to", "2", check=False).stderr
    app.run("rollback", "3")
    assert app.answers() == {"three"}
    app.run("delete")
    assert app.objects("packages") == []


def test_after_a_deploy_that_does_not_load_a_rollback_keeps_what_serves(app):
    app.deploy("'one'")
    app.deploy("'two'")
    assert app.deploy("(", check=False).returncode == 1
    assert "SyntaxError" in app.history()["note"]
    assert app.shares("rollback") == {"2": 100}
    assert (app.answers(), app.server.function(app.name)["ready"]) == ({"two"}, True)


def test_versions_of_both_dialects_outlive_their_packages_a_collection_and_a_restart(make_server, tmp_path):
    server = make_server("--keep-unused=1")
    app = Released(server, "app", tmp_path)
    first = kubeless.function("old", "python", kubeless.returning("python", "'one'"), timeout="7")
    for word, function in (
        ("one", first),
        ("two", kubeless.function("old", "python", {"main.py": "handle = lambda e, c: 'two'"})),
    ):
        app.deploy(repr(word))
        server.apply(function)
    assert len(app.objects("packages")) == 1
    # Once this has gone, so has all else that nothing needs.
    server.upload(b"unused")
    wait_until(
        lambda: (
            not (server.data_dir / "state/artifacts/blobs" / hashlib.sha256(b"unused").hexdigest()).exists()
        )
    )
    server.kill()
    server.start()

    for name in "app", "old":
        server.run("rollback", name)
        assert server.run("invoke", name).stdout.strip() == "one"
    path = f"/apis/{kubeless.API_VERSION}/namespaces/default/functions/old"
    assert server.kubernetes().call("GET", path)["spec"] == first["spec"]
    assert "no weights" in server.run("traffic", "old", "2=50", check=False).stderr
    server.run("traffic", "old", "2=100")
    assert server.run("invoke", "old").stdout.strip() == "two"


def test_a_package_that_was_edited_in_place_is_left_to_its_other_users(app):
    server, name = app.server, app.name
    app.url = server.serve(name, "python", "def main(): return 'one'", functionTimeout=7)
    second = manifests.routed_function(name, "python", "def main(): return 'two'")
    server.apply(*second, manifests.function(f"{name}-other", name, package=name))
    app.run("rollback")
    assert (app.answers(), app.spec()["functionTimeout"]) == ({"one"}, 7)
    assert server.run("invoke", f"{name}-other").stdout.strip() == "two"
    server.apply(*second)
    assert app.answers() == {"two"}


def test_a_version_that_an_earlier_release_recorded_gets_its_code_back(app):
    app.deploy("'one'")
    api, path = app.server.kubernetes(), "/apis/apps/v1/namespaces/default/controllerrevisions"
    [stored] = [it for it in api.call("GET", path)["items"] if it["metadata"]["name"].startswith(app.name)]
    app.deploy("'two'")
    metadata = stored["metadata"]
    api.call("DELETE", f"{path}/{metadata['name']}")
    del stored["data"]["declared"], metadata["labels"]["hearth/owner-uid"]
    api.call(
        "POST",
        path,
        stored | {"metadata": {it: metadata[it] for it in ("name", "labels", "ownerReferences")}},
    )
    assert "only the code" in app.run("rollback").stderr
    assert app.answers() == {"one"}


def test_a_container_function_goes_back_to_the_image_that_ran_though_its_tag_has_moved(app):
    server, name = app.server, app.name
    image = apps.load(server, f"dev.local/{name}:1", apps.image(Env=["GREETING=one"]))
    objects = manifests.container_function(name, {"image": image}), manifests.trigger(name)
    app.url = server.apply(*objects).stdout.strip()
    apps.load(server, image, apps.image(Env=["GREETING=two"]))
    wait_until(lambda: "2" in app.changes())
    app.run("rollback")
    assert web.get(app.url).text == "one"
    server.kubernetes().call("DELETE", f"{FISSION}/functions/{name}")


def test_a_service_stays_rolled_back_until_a_deploy_works(app, server_image):
    def deploy(variable: str) -> int:
        return app.deploy_as("--image", server_image, "--env", variable, check=False).returncode

    assert (deploy("GREETING=one"), deploy("GREETING=bad")) == (0, 0)
    assert (app.shares("rollback"), app.answers()) == ({"1": 100}, {"one"})
    assert (deploy("LISTEN=nowhere"), app.answers()) == (1, {"one"})
    assert "cannot be given requests" in app.refusal("rollback", "--to", "3")
    assert (deploy("GREETING=four"), app.answers()) == (0, {"four"})
    assert app.changes()["2"] == "variable GREETING"
    assert (app.shares("rollback"), app.answers()) == ({"1": 100}, {"one"})
    app.run("delete")
