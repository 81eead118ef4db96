"""The line that each request leaves in its Revision's log."""

import json

from e2e.knative.proxied import Proxied
from harness import knative, wait_until, web

SWITCH, TEMPLATE = "logging.enable-request-log", "logging.request-log-template"


def test_the_log_is_off_until_it_is_turned_on_and_then_follows_its_template(private_space):
    service = Proxied.serve(private_space)

    def configure(data: dict[str, str], marker: str) -> None:
        knative.configure(private_space.server, "observability", {SWITCH: "true", **data})
        wait_until(lambda: web.get(service.url) and marker in service.logs())

    def line_with(text: str) -> str:
        service.await_log(text)
        [line] = [line for line in service.logs().splitlines() if text in line]
        return line

    instance = web.get(service.url + "/unlogged").headers["X-Instance"]
    configure({}, "httpRequest")
    web.get(service.url + "/probed", headers={"K-Network-Probe": "queue"})
    web.get(service.url + "/a?b=c", headers={"User-Agent": 'say "hi"', "X-B3-TraceId": "traced"})
    line = line_with("traced")
    printed = json.loads(line[line.index("{") :])
    expected = {"requestUrl": "/a?b=c", "status": 200, "responseSize": "5", "userAgent": 'say "hi"'}
    assert printed["httpRequest"].items() >= expected.items()
    assert "/unlogged" not in service.logs()
    assert "/probed" not in service.logs()

    fields = (
        '{{.Request.Header.Get "x-tenant"}} {{.Response.Code}} {{.Revision.Service}} {{.Revision.PodName}}'
    )
    configure({TEMPLATE: f"custom {fields}", "logging.enable-probe-request-log": "true"}, "custom")
    [pod] = private_space.api.names(f"/api/v1/namespaces/{private_space.name}/pods")
    web.request(service.url + "/protocols/abort", "POST", headers={"X-Tenant": "failed"})
    assert line_with("custom failed").endswith(f"failed 502 it {pod}")
    with service.open("GET /protocols/stall", "X-Tenant: gone"):
        service.await_log("stalling")
    assert line_with("custom gone").endswith(f"gone 499 it {pod}")
    web.get(service.url, headers={"K-Network-Probe": "queue", "X-Tenant": "probe"})
    assert line_with("custom probe").endswith("probe 200 it")
    assert web.get(service.url).headers["X-Instance"] == instance


def test_a_bad_template_is_refused_with_its_cause(server):
    settings = knative.settings("observability", {TEMPLATE: "{{.Response.Status}}"})
    reply = server.kubernetes().request("PUT", f"{knative.SETTINGS}/config-observability", settings)
    assert reply.status in (400, 422)
    assert "there is no field Status" in reply.json()["message"]
