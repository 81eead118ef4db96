"""hearth's own workers, in the container of a language's image."""

import pytest
from e2e import probe
from harness import manifests, wait_until, web

LANGUAGES = ["python", "node"]
# Far from root and from the agent's user, with nothing to write to.
CONFINED = {"runAsUser": 4242, "readOnlyRootFilesystem": True, "capabilities": {"drop": ["ALL"]}}


def serve(hearth, name: str, language: str, *extras: dict, container: dict | None = None, **spec) -> str:
    environment, *rest = manifests.routed_function(name, language, probe.source(language), **spec)
    environment["spec"]["runtime"]["container"] = {"name": name, **(container or {})}
    hearth.apply(*extras, environment, *rest)
    return f"{hearth.gateway}/{name}"


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_pooled_worker_runs_as_any_user_and_says_how_it_ended(hearth, name, language):
    url = serve(
        hearth,
        name,
        language,
        manifests.secret("login", key="hidden"),
        container={"securityContext": CONFINED, "env": manifests.variables(**{"SHARED.BY": "the pool"})},
        env=manifests.variables(OWN="of the function"),
        secrets=[{"name": "login"}],
    )
    first = web.get(f"{url}/env").json()
    assert (first["env"]["SHARED.BY"], first["env"]["OWN"]) == ("the pool", "of the function")
    assert not [it for it in first["env"] if it.startswith("HEARTH_")]
    assert web.get(f"{url}/file?path=/secrets/{name}/login/key").json()["content"] == "hidden"

    web.get(f"{url}/say?text=gr%C3%BC%C3%9Fe")
    wait_until(lambda: "grüße" in hearth.logs(name))
    wait_until(lambda: any("grüße" in pod.log(name) for pod in hearth.pods()))
    assert not any("\x1f" in pod.log(name) for pod in hearth.pods()), "the marks of request ids show"

    assert web.request(f"{url}/exit").reason == "instance_exited"
    wait_until(lambda: "exited with status 7" in hearth.logs(name))
    assert web.get(url).json()["instance"] != first["instance"]


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_deployments_worker_is_replaced_in_its_pod_when_it_hangs_or_takes_too_much(hearth, name, language):
    spec = manifests.newdeploy(MinScale=1, MaxScale=1)
    url = serve(hearth, name, language, functionTimeout=2, resources={"limits": {"memory": "128Mi"}}, **spec)
    [pod] = hearth.await_pods(f"functionName={name}", 1)
    # On a busy node, the wait for the worker may itself take longer than the timeout.
    wait_until(lambda: web.request(url).status == 200)
    assert web.request(f"{url}/spin").reason == "function_timeout"
    wait_until(lambda: web.request(url).status == 200)
    wait_until(lambda: web.request(f"{url}/allocate?mebibytes=300").reason == "out_of_memory")
    wait_until(lambda: "memory limit of 128 MiB" in hearth.logs(name))
    wait_until(lambda: web.request(url).status == 200)
    assert hearth.await_pods(f"functionName={name}", 1) == [pod]


def test_a_variable_that_acts_at_the_start_may_name_a_file_of_the_function(hearth, name):
    code = {
        "early.js": "globalThis.early = 'loaded early';",
        "index.js": "require('underscore'); module.exports = () => ({ status: 200, body: early });",
    }
    options = manifests.variables(NODE_OPTIONS="--require /userfunc/deployarchive/early.js")
    assert web.get(hearth.serve(name, "node", code, env=options)).text == "loaded early"


def test_python_s_libraries_find_their_data_and_versions(hearth, name):
    code = """
import importlib.metadata, gevent, redis, requests, sentry_sdk.integrations.flask, ssl
from dateutil import zoneinfo

def main():
    ssl.create_default_context(cafile=requests.certs.where())
    zones = zoneinfo.get_zonefile_instance().zones
    return [importlib.metadata.version("redis") == redis.__version__, "Europe/Paris" in zones]
"""
    assert web.get(hearth.serve(name, "python", code)).json() == [True, True]


def test_fastapi_has_its_compiled_libraries_and_a_load_error_reaches_the_user(hearth, name):
    code = "import fastapi, pip\n\nasync def main(request: fastapi.Request):\n    return pip.__name__\n"
    assert web.get(hearth.serve(name, "python-fastapi", code)).json() == "pip"
    refused = hearth.apply(manifests.package(name, name, "import absent"), check=False)
    assert refused.returncode == 1 and "No module named 'absent'" in refused.stderr


def test_an_image_that_lacks_the_language_is_named(hearth, name):
    environment, *rest = manifests.routed_function(name, "python", probe.source("python"))
    environment["spec"]["runtime"]["image"] = "ghcr.io/fission/binary-env"
    environment["metadata"]["annotations"] = {"hearth/runtime": "python"}
    refused = hearth.apply(environment, *rest, check=False)
    assert refused.returncode == 1
    assert "needs Python 3.10 or later" in refused.stderr and "cannot run python3" in refused.stderr
