"""Builds objects for `Server.apply`. Keyword arguments are fields of `spec`, spelt as Fission does."""

import base64

from harness.paths import Files, as_bytes, zipped

IMAGES = {language: f"ghcr.io/fission/{language}-env" for language in ("python", "python-fastapi", "node")}


def _fission(kind: str, name: str, spec: dict) -> dict:
    return {"apiVersion": "fission.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def environment(name: str, language: str, **spec) -> dict:
    defaults = {"version": 3, "poolsize": 1, "runtime": {"image": IMAGES[language]}}
    return _fission("Environment", name, defaults | spec)


def package(name: str, environment: str, code: str | Files) -> dict:
    """`code` is the text of a single file, or the files of a zip."""
    literal = base64.b64encode(as_bytes(code) if isinstance(code, str) else zipped(code)).decode()
    spec = {"environment": {"name": environment}, "deployment": {"type": "literal", "literal": literal}}
    return _fission("Package", name, spec)


def function(name: str, environment: str, package: str = "", entrypoint: str = "", **spec) -> dict:
    """Its Package has the same name, unless another is given."""
    references = {
        "environment": {"name": environment},
        "package": {"packageref": {"name": package or name}, "functionName": entrypoint},
    }
    return _fission("Function", name, references | spec)


def trigger(name: str, function: str = "", **spec) -> dict:
    """By default GET and POST, at `/<name>` and below, for the Function of the same name."""
    defaults = {"functionref": {"type": "name", "name": function or name}, "methods": ["GET", "POST"]}
    if "relativeurl" not in spec:
        defaults["prefix"] = f"/{name}"
    return _fission("HTTPTrigger", name, defaults | spec)


def event_trigger(kind: str, name: str, function: str = "", **spec) -> dict:
    """For the Function of the same name, unless another is given."""
    return _fission(kind, name, {"functionref": {"type": "name", "name": function or name}} | spec)


def weighted_trigger(name: str, weights: dict[str, int]) -> dict:
    return trigger(name, functionref={"type": "function-weights", "name": "", "functionweights": weights})


def canary(name: str, trigger: str, old: str, new: str, **spec) -> dict:
    return _fission("CanaryConfig", name, {"trigger": trigger, "oldfunction": old, "newfunction": new} | spec)


def newdeploy(**strategy) -> dict:
    """For a Function's spec."""
    return {"InvokeStrategy": {"ExecutionStrategy": {"ExecutorType": "newdeploy", **strategy}}}


def container_function(name: str, container: dict, pod: dict | None = None, **spec) -> dict:
    """Its server is told to listen on port 3000."""
    port = {"ports": [{"containerPort": 3000}], "env": variables(PORT="3000") + container.get("env", [])}
    defaults = {
        "InvokeStrategy": {"ExecutionStrategy": {"ExecutorType": "container", "MaxScale": 1}},
        "podspec": {"containers": [{"name": name} | container | port]} | (pod or {}),
    }
    return _fission("Function", name, defaults | spec)


def image_environment(name: str, image: str, **spec) -> dict:
    return _fission("Environment", name, {"version": 3, "runtime": {"image": image}} | spec)


def secret(name: str, **values: str) -> dict:
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values}


def config_map(name: str, **values: str) -> dict:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": values}


def variables(**values: str) -> list[dict]:
    """For a Function's `env`."""
    return [{"name": name, "value": value} for name, value in values.items()]


def routed_function(name: str, language: str, code: str | Files, **spec) -> list[dict]:
    """An Environment, a Package, a Function with `spec`, and an HTTPTrigger, all called `name`."""
    return [
        environment(name, language),
        package(name, name, code),
        function(name, name, **spec),
        trigger(name),
    ]


def knative(kind: str, name: str, spec: dict, version: str = "v1") -> dict:
    return {
        "apiVersion": f"serving.knative.dev/{version}",
        "kind": kind,
        "metadata": {"name": name},
        "spec": spec,
    }


def knative_service(name: str, image: str = "example.com/app", revision: str = "", **pod) -> dict:
    template = {"spec": {"containers": [{"image": image}], **pod}}
    if revision:
        template["metadata"] = {"name": revision}
    return knative("Service", name, {"template": template})
