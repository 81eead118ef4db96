"""Variables, Secrets and ConfigMaps."""

import pytest
from harness import manifests, wait_until, web
from harness.kubernetes import CORE, FISSION

STORES = pytest.mark.parametrize(
    ("make", "field", "root"),
    [(manifests.secret, "secrets", "/secrets"), (manifests.config_map, "configmaps", "/configs")],
    ids=["secret", "config-map"],
)


def from_secret(variable: str, secret: str) -> dict:
    return {"name": variable, "valueFrom": {"secretKeyRef": {"name": secret, "key": "key"}}}


def environment_with(probe, env: list[dict]) -> dict:
    runtime = {"image": manifests.IMAGES[probe.language], "container": {"env": env}}
    return manifests.environment(probe.name, probe.language, runtime=runtime)


@pytest.mark.both_backends
def test_functions_that_share_an_environment_see_their_own_variables(make_probe):
    probes = {side: make_probe(f"-{side}") for side in ("left", "right")}
    for side, probe in probes.items():
        env = [*manifests.variables(LITERAL=side, **{side: "only"}), from_secret("HIDDEN", probe.name)]
        probe.apply(manifests.secret(probe.name, key=f"{side} secret"), env=env)
    for side, probe in probes.items():
        env = probe.get("/env")["env"]
        assert (env["LITERAL"], env["HIDDEN"]) == (side, f"{side} secret")
        assert env.keys() & probes.keys() == {side}


def test_a_functions_variables_override_its_environments_and_can_be_composed(probe):
    probe.apply(
        environment_with(probe, manifests.variables(INHERITED="environment", OVERRIDDEN="environment")),
        manifests.config_map(probe.name, PORT="5432"),
        envFrom=[{"prefix": "DB_", "configMapRef": {"name": probe.name}}],
        env=manifests.variables(OVERRIDDEN="function", ADDRESS="db:$(DB_PORT)"),
    )
    expected = {"INHERITED": "environment", "OVERRIDDEN": "function", "ADDRESS": "db:5432"}
    assert expected.items() <= probe.get("/env")["env"].items()


@pytest.mark.parametrize("owner", ["function", "environment"])
@pytest.mark.both_backends
def test_variables_that_act_at_start_up_take_effect(probe, owner):
    if probe.language == "python":
        env = manifests.variables(PYTHONPATH="/userfunc/deployarchive/vendor")
        files = {"main.py": "from early import main", "vendor/early.py": "def main(): return 'early'"}
    else:
        env = manifests.variables(NODE_OPTIONS="--require /userfunc/deployarchive/vendor/early.js")
        files = {
            "index.js": "module.exports = async () => ({ status: 200, body: globalThis.word });",
            "vendor/early.js": "globalThis.word = 'early';",
        }
    if owner == "function":
        probe.apply(code=files, env=env)
    else:
        probe.apply(environment_with(probe, env), code=files)
    assert web.get(probe.url).text == "early"


@STORES
@pytest.mark.both_backends
def test_keys_are_files_and_an_edit_serves_once_it_is_applied(probe, make, field, root):
    def content(key):
        return probe.get("/file", path=f"{root}/default/{probe.name}/{key}")["content"]

    probe.apply(make(probe.name, kept="one\n", dropped="x"), **{field: [{"name": probe.name}]})
    assert (content("kept"), content("dropped")) == ("one\n", "x")
    probe.server.apply(make(probe.name, kept="two"))
    assert (content("kept"), content("dropped")) == ("two", None)


@STORES
def test_a_mount_path_moves_the_files(probe, make, field, root):
    probe.apply(make(probe.name, key="value"), **{field: [{"name": probe.name, "mountPath": "here"}]})
    assert probe.get("/file", path=f"{root}/here/key")["content"] == "value"


@pytest.mark.both_backends
def test_a_secret_edited_through_the_api_reaches_a_variable(probe):
    probe.apply(manifests.secret(probe.name, key="old"), env=[from_secret("TOKEN", probe.name)])
    assert probe.get("/env")["env"]["TOKEN"] == "old"
    probe.server.kubernetes().call("PATCH", f"{CORE}/secrets/{probe.name}", {"stringData": {"key": "new"}})
    wait_until(lambda: probe.get("/env")["env"]["TOKEN"] == "new")


@STORES
def test_a_missing_object_is_named_and_the_function_recovers_when_it_appears(probe, make, field, root):
    api, missing = probe.server.kubernetes(), f"late-{probe.name}"
    result = probe.try_apply(**{field: [{"name": missing}]})
    assert result.returncode == 1
    assert missing in result.stderr
    condition = api.ready_condition(f"{FISSION}/functions/{probe.name}")
    assert (condition["status"], condition["reason"]) == ("False", "ReferenceMissing")
    assert missing in condition["message"]
    api.call("POST", f"{CORE}/{field}", make(missing, key="here"))
    probe.wait_for(ready=True)
    assert probe.get("/file", path=f"{root}/default/{missing}/key")["content"] == "here"


@pytest.mark.both_backends
def test_a_secret_of_another_namespace_is_refused(probe):
    probe.server.apply(manifests.secret("theirs", key="private"), namespace=probe.name)
    result = probe.try_apply(secrets=[{"name": "theirs", "namespace": probe.name}])
    assert result.returncode == 1
    assert "namespace" in result.stderr
    assert probe.request().reason is not None
