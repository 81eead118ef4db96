"""Knative manifests, and the paths of their objects."""

from collections.abc import Mapping

from harness.apps import SERVER_IMAGE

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
