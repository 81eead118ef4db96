"""A namespace of a test's own, in which it writes Knative's objects through the API."""

from harness import knative, manifests, wait_until, web
from harness.namespace import Namespace

LABEL = "serving.knative.dev/"


def greeter(name: str, greeting: str, *traffic: dict, revision: str = "", **metadata: dict) -> dict:
    """A Service that answers with `greeting`. Keywords go into its own metadata."""
    service = knative.service(name, knative.container(env={"GREETING": greeting}), traffic=list(traffic))
    service["metadata"] |= metadata
    if revision:
        service["spec"]["template"]["metadata"]["name"] = revision
    return service


def share(percent: int, revision: str = "", **more: str) -> dict:
    """An item of `spec.traffic`. With no revision it is for the latest."""
    return {"percent": percent, **({"revisionName": revision} if revision else {}), **more}


def mapping(
    host: str, target: str, kind: str = "Service", api: str = "serving.knative.dev/v1", **spec
) -> dict:
    reference = {"apiVersion": api, "kind": kind, "name": target}
    return manifests.knative("DomainMapping", host, {"ref": reference, **spec}, "v1beta1")


def conditions(stored: dict) -> dict[str, dict]:
    """Empty until the status speaks of the present spec."""
    status = stored.get("status", {})
    is_current = status.get("observedGeneration") == stored["metadata"]["generation"]
    return {it["type"]: it for it in status["conditions"]} if is_current else {}


def verdicts(stored: dict) -> dict[str, str]:
    """Each condition as `True`, or as `False Reason`."""
    return {kind: f"{it['status']} {it.get('reason', '')}".strip() for kind, it in conditions(stored).items()}


def shares(stored: dict) -> list[tuple[str, int]]:
    return [(it["revisionName"], it["percent"]) for it in stored["status"].get("traffic", [])]


class Space(Namespace):
    def path(self, kind: str, name: str = "") -> str:
        version = "v1beta1" if kind == "DomainMapping" else "v1"
        return f"/apis/{LABEL}{version}/namespaces/{self.name}/{kind.lower()}s/{name}".rstrip("/")

    def await_verdict(self, kind: str, name: str, ready: str = "True") -> dict:
        """Waits for this Ready condition, as `verdicts` writes it, and returns the object as it was then."""
        seen = {}

        def has_come() -> bool:
            reply = self.api.request("GET", self.path(kind, name))
            seen.clear()
            seen.update(reply.json())
            return reply.status == 200 and verdicts(seen).get("Ready") == ready

        try:
            wait_until(has_come)
        except AssertionError as late:
            raise AssertionError(f"{kind} {name} is not {ready}: {seen.get('status')}") from late
        return seen

    def serve(self, manifest: dict, ready: str = "True") -> dict:
        return self.await_verdict(manifest["kind"], self.put(manifest)["metadata"]["name"], ready)

    def host(self, name: str) -> str:
        return f"{name}.{self.name}.localhost"

    def url(self, name: str) -> str:
        return self.server.gateway.replace("127.0.0.1", self.host(name))

    def request(self, host: str, path: str = "/any", side: str = "", **headers: str) -> web.Reply:
        """A `host` with no dot is a Route's name. `side` is a base URL, by default the public one."""
        sent = {key.replace("_", "-"): value for key, value in headers.items()}
        sent["Host"] = host if "." in host else self.host(host)
        return web.request((side or self.server.gateway) + path, headers=sent)

    def answers(self, host: str, count: int = 1, **details: str) -> set[str | int]:
        """The different texts, or the statuses of those that failed."""
        replies = (self.request(host, **details) for _ in range(count))
        return {reply.text if reply.status == 200 else reply.status for reply in replies}

    def routing_states(self) -> dict[str, str]:
        listed = (it["metadata"] for it in self.api.call("GET", self.path("Revision"))["items"])
        return {it["name"]: it["labels"][f"{LABEL}routingState"] for it in listed}
