"""Knative manifests, and the paths of their objects."""

from collections.abc import Mapping

from harness.apps import SERVER_IMAGE
from harness.server import Server

SETTINGS = "/api/v1/namespaces/knative-serving/configmaps"
SERVING = "/apis/serving.knative.dev/v1/namespaces/default"


def container(image: str = SERVER_IMAGE, env: Mapping[str, str] | None = None, **fields) -> dict:
    variables = [{"name": name, "value": value} for name, value in (env or {}).items()]
    return {"image": image, **({"env": variables} if variables else {}), **fields}


def scaling(**settings: object) -> dict[str, str]:
    """Annotations: `min_scale=1` gives `autoscaling.knative.dev/min-scale: "1"`."""
    return {f"autoscaling.knative.dev/{key.replace('_', '-')}": str(it) for key, it in settings.items()}


def service(
    name: str,
    *containers: dict,
    annotations: Mapping[str, str] | None = None,
    traffic: list[dict] | None = None,
    **spec,
) -> dict:
    """`annotations` and further keywords belong to the template."""
    template = {
        "metadata": {"annotations": dict(annotations or {})},
        "spec": {"containers": list(containers) or [container()], **spec},
    }
    return {
        "apiVersion": "serving.knative.dev/v1",
        "kind": "Service",
        "metadata": {"name": name},
        "spec": {"template": template, **({"traffic": traffic} if traffic else {})},
    }


def settings(name: str, data: Mapping[str, str]) -> dict:
    """The ConfigMap `config-<name>`."""
    metadata = {"name": f"config-{name}", "namespace": "knative-serving"}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": dict(data)}


def configure(server: Server, name: str, data: Mapping[str, str]) -> None:
    """Replaces all that `config-<name>` says."""
    server.kubernetes().call("PUT", f"{SETTINGS}/config-{name}", settings(name, data))
