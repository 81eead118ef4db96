"""An OpenTelemetry collector, which reads what it gets by the protocol's official definitions."""

import contextlib
import gzip
import http.server
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import grpc
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2_grpc as logs_grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as traces_grpc
from opentelemetry.proto.trace.v1 import trace_pb2

from harness.brokers.certificates import Certificates
from harness.waiting import PATIENCE, wait_until

# So that a test does not wait for batches to fill.
PROMPTLY = {"OTEL_BSP_SCHEDULE_DELAY": "10", "OTEL_BLRP_SCHEDULE_DELAY": "10"}
MESSAGES = {
    "/v1/traces": (traces.ExportTraceServiceRequest, traces.ExportTraceServiceResponse),
    "/v1/logs": (logs.ExportLogsServiceRequest, logs.ExportLogsServiceResponse),
}


@dataclass
class Span:
    name: str
    kind: str
    trace: str
    id: str
    parent: str
    state: str
    start: int
    end: int
    # None unless its status is an error.
    error: str | None
    attributes: dict[str, Any]
    resource: dict[str, Any]

    def holds(self, other: "Span") -> bool:
        return other.parent == self.id and self.start <= other.start <= other.end <= self.end


@dataclass
class Line:
    text: str
    time: int
    trace: str
    span: str
    attributes: dict[str, Any]
    resource: dict[str, Any]


def _plain(attributes) -> dict[str, Any]:
    plain = {it.key: getattr(it.value, it.value.WhichOneof("value")) for it in attributes}
    assert len(plain) == len(attributes), f"a key comes twice in {attributes}"
    return plain


def _span(span, resource) -> Span:
    kind = trace_pb2.Span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_")
    ids = (it.hex() for it in (span.trace_id, span.span_id, span.parent_span_id))
    times = span.start_time_unix_nano, span.end_time_unix_nano
    error = span.status.message if span.status.code == trace_pb2.Status.STATUS_CODE_ERROR else None
    attributes = _plain(span.attributes), _plain(resource.attributes)
    return Span(span.name, kind, *ids, span.trace_state, *times, error, *attributes)


def _line(record, resource) -> Line:
    ids = record.trace_id.hex(), record.span_id.hex()
    attributes = _plain(record.attributes), _plain(resource.attributes)
    return Line(record.body.string_value, record.time_unix_nano, *ids, *attributes)


class Collector(contextlib.ExitStack):
    """Listens once `over_http` or `over_grpc` is called."""

    def __init__(self, host: str = "127.0.0.1"):
        super().__init__()
        self.host = host
        self.spans: list[Span] = []
        self.lines: list[Line] = []
        # Of every call, with names in lower case.
        self.headers: list[dict[str, str]] = []
        # For the next calls: an HTTP status, a `grpc.StatusCode`, or the fields of a partial success.
        self.answers: deque = deque()
        # While this is clear, calls hang.
        self.awake = threading.Event()
        self.awake.set()

    def over_http(self, port: int = 0) -> str:
        """Returns its URL."""
        server = self.enter_context(http.server.ThreadingHTTPServer((self.host, port), _Handler))
        server.collector = self
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self.callback(server.shutdown)
        self.callback(self.awake.set)
        return f"http://{self.host}:{server.server_port}"

    def over_grpc(self, tls: Certificates | None = None, takes_logs: bool = True) -> str:
        """Returns its host and port. With `tls`, it wants a certificate of its clients too."""
        server = grpc.server(ThreadPoolExecutor(2))
        traces_grpc.add_TraceServiceServicer_to_server(_Servicer(self, "/v1/traces"), server)
        if takes_logs:
            logs_grpc.add_LogsServiceServicer_to_server(_Servicer(self, "/v1/logs"), server)
        if tls:
            identity = tls.key.read_bytes(), tls.certificate.read_bytes()
            credentials = grpc.ssl_server_credentials([identity], tls.authority.read_bytes(), True)
            port = server.add_secure_port(f"{self.host}:0", credentials)
        else:
            port = server.add_insecure_port(f"{self.host}:0")
        server.start()
        self.callback(server.stop, None)
        self.callback(self.awake.set)
        return f"{self.host}:{port}"

    def take(self, request, headers) -> Any:
        """Returns a status to refuse it with, or else a dict: the fields of its partial success."""
        self.headers.append({name.lower(): value for name, value in headers})
        self.awake.wait(PATIENCE)
        if self.answers:
            return self.answers.popleft()
        for group in getattr(request, "resource_spans", []):
            self.spans += [_span(it, group.resource) for scope in group.scope_spans for it in scope.spans]
        for group in getattr(request, "resource_logs", []):
            records = (it for scope in group.scope_logs for it in scope.log_records)
            self.lines += [_line(it, group.resource) for it in records]
        return {}

    def trace(self, trace: str, count: int) -> dict[str, Span]:
        """Its spans by name, once there are so many, and no more."""

        def found() -> list[Span]:
            return [span for span in self.spans[:] if span.trace == trace]

        # A request's own span is sent last.
        wait_until(lambda: len(found()) >= count and found()[-1].kind == "SERVER")
        assert len(found()) == count, [span.name for span in found()]
        return {span.name: span for span in found()}

    def line(self, holding: str) -> Line:
        return wait_until(lambda: [line for line in self.lines[:] if holding in line.text])[0]


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path not in MESSAGES or self.headers["Content-Type"] != "application/x-protobuf":
            return self._reply(404)
        request, response = MESSAGES[self.path]
        message = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        answer = self.server.collector.take(request.FromString(message), self.headers.items())
        if isinstance(answer, int):
            return self._reply(answer)
        return self._reply(200, response(partial_success=answer).SerializeToString())

    def _reply(self, status: int, body: bytes = b"") -> None:
        # The sender may have given up.
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@dataclass
class _Servicer:
    collector: Collector
    path: str

    def Export(self, request, context):
        answer = self.collector.take(request, context.invocation_metadata())
        if isinstance(answer, grpc.StatusCode):
            context.abort(answer, "not now")
        return MESSAGES[self.path][1](partial_success=answer)
