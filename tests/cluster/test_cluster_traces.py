"""Spans from the gateways, and log lines from the controller."""

import pytest
from e2e.observability.traced import CODE, new_trace
from harness import node, wait_until, web
from harness.collector import PROMPTLY, Collector, Span


@pytest.mark.disruptive
def test_a_request_is_one_trace_through_either_gateway_and_its_line_belongs_to_it(server, hearth, name):
    with Collector(node.ADDRESS) as collector:
        variables = PROMPTLY | {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.over_http()}
        server.install(*(f"--otel={key}={value}" for key, value in variables.items()))
        hearth.serve(name, "python", CODE, concurrency=1, requestsPerPod=1)

        def whole_trace(trace: str) -> dict[str, Span] | None:
            spans = {span.name: span for span in collector.spans[:] if span.trace == trace}
            wanted = {f"GET /{name}", "queue", "handler", *(["relayed"] if "relay" in spans else [])}
            return spans if wanted <= spans.keys() else None

        relayed = 0
        for gateway in hearth.gateways():
            trace, headers = new_trace()
            seen = web.get(f"{gateway.public}/{name}?say={trace}", headers=headers).json()
            spans = wait_until(lambda trace=trace: whole_trace(trace))
            request, handler = spans[f"GET /{name}"], spans["handler"]
            assert seen["traceparent"] == f"00-{trace}-{handler.id}-01"
            assert request.resource["service.instance.id"] == gateway.pod.name
            assert spans.get("relayed", request).holds(handler)
            if "relay" in spans:
                relayed += 1
                assert request.holds(spans["relay"]) and spans["relayed"].parent == spans["relay"].id
            line = collector.line(trace)
            assert (line.trace, line.span, line.resource["faas.name"]) == (trace, request.id, name)
        assert relayed == 1
