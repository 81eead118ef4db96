"""A function with many behaviours. The query's `case` chooses one."""

import collections
import dataclasses
import datetime
import decimal
import hashlib
import http
import io
import threading
import uuid

import flask
from flask import Response, abort, current_app, g, jsonify, redirect, request, session
from markupsafe import Markup
from werkzeug.datastructures import Headers
from werkzeug.exceptions import Gone

NAME_AT_IMPORT = current_app.name
MOMENT = datetime.datetime(2020, 1, 2, 3, 4, 5, tzinfo=datetime.timezone.utc)
LARGE = bytes(range(256)) * 12_000


@dataclasses.dataclass
class Point:
    x: int
    y: int


def wsgi_application(environ, start_response):
    start_response("202 Accepted", [("Content-Type", "text/plain"), ("X-Method", environ["REQUEST_METHOD"])])
    return [b"from ", b"wsgi"]


def with_cookies():
    response = flask.make_response("cookies", 201)
    response.set_cookie("a", "1", httponly=True)
    response.set_cookie("b", "two words", expires=MOMENT)
    return response


def with_callback():
    @flask.after_this_request
    def mark(response):
        response.headers["X-After"] = str(response.status_code)
        return response

    return "marked", 202


def with_callback_and_abort():
    with_callback()
    abort(403)


def with_g():
    seen_before = "mark" in g
    g.mark = True
    return {"seen_before": seen_before, "now": g.mark}


def with_copied_context():
    seen = []
    thread = threading.Thread(
        target=flask.copy_current_request_context(lambda: seen.append(request.full_path))
    )
    thread.start()
    thread.join()
    return seen


def with_nested_contexts():
    g.mark = "outer"
    with current_app.app_context():
        inner_g = g.get("mark")
    with current_app.test_request_context("/inner"):
        inner_path = request.path
    return [inner_g, inner_path, g.mark, request.path]


def stream_in_context():
    g.word = "kept"

    def chunks():
        yield request.args["case"]
        yield g.word

    return flask.stream_with_context(chunks())


def stream_outside_context():
    yield f"{flask.has_request_context()} {flask.has_app_context()}"


def divide():
    return 1 / 0


def fail_before_first_chunk():
    yield divide()


def send(data):
    return flask.send_file(io.BytesIO(data), download_name="a.bin", etag="tag", last_modified=MOMENT)


ANSWERS = {
    "text": lambda: "héllo ✓",
    "empty": lambda: "",
    "bytes": lambda: b"\x00\xff\n",
    "markup": lambda: Markup("<b>{}</b>").format("<"),
    "large": lambda: LARGE,
    "large_text_with_headers": lambda: ("é" * 200_000, 201, {"X-A": "1"}),
    "as_large_as_the_credit": lambda: b"x" * 256 * 1024,
    "dict": lambda: {"b": [1, 2.5, None, True], "a": "é✓<"},
    "list": lambda: [1, {"z": 1, "a": 2}],
    "empty_dict": lambda: {},
    "ordered_dict": lambda: collections.OrderedDict(b=1, a=2),
    "rich_json": lambda: [MOMENT, decimal.Decimal("1.10"), uuid.UUID(int=5), Point(1, 2), float("nan")],
    "status": lambda: ("made", 201),
    "error_status": lambda: ({"error": "no"}, 500),
    "status_text": lambda: ("tea", "418 Short and stout"),
    "status_enum": lambda: ("later", http.HTTPStatus.ACCEPTED),
    "status_none": lambda: ("fine", None, {"X-A": "1"}),
    "status_unassigned": lambda: ("odd", 799),
    "no_content": lambda: ("dropped", 204),
    "not_modified": lambda: ("dropped", 304, {"ETag": '"a"'}),
    "headers": lambda: ("text", {"X-A": "1", "X-Latin": "é", "X-Empty": ""}),
    "no_headers": lambda: ("text", 200, {}),
    "content_type": lambda: ("a,b", 200, {"content-TYPE": "text/csv"}),
    "json_content_type": lambda: ({"a": 1}, 400, {"Content-Type": "application/problem+json"}),
    "wrong_length": lambda: ("four", {"Content-Length": "99"}),
    "header_number": lambda: ("text", {"X-Count": 3}),
    "header_values": lambda: ("text", {"X-A": ["1", "2"]}),
    "header_pairs": lambda: ("text", [("X-A", "1"), ("X-A", "2")]),
    "header_twice": lambda: ("text", {"X-A": "1", "x-a": "2"}),
    "json_header_twice": lambda: ({}, {"X-A": "1", "x-a": "2"}),
    "header_object": lambda: ("text", Headers({"X-A": "1"})),
    "location": lambda: ("", 302, {"Location": "/é a?b=ü"}),
    "response": lambda: Response("<a/>", 203, {"X-A": "1"}, mimetype="application/xml"),
    "response_in_tuple": lambda: (Response("text"), 404, {"X-A": "1"}),
    "jsonify": lambda: (jsonify(b=1, a=2), 201),
    "cookies": with_cookies,
    "redirect": lambda: redirect("/elsewhere?a=b", 307),
    "abort": lambda: abort(404),
    "abort_500": lambda: abort(500, "on purpose"),
    "abort_with_response": lambda: abort(Response("custom", 402)),
    "returned_exception": Gone,
    "missing_argument": lambda: request.args["absent"],
    "wsgi": lambda: wsgi_application,
    "generator": lambda: (f"line {number}\n" for number in range(5)),
    "empty_generator": lambda: iter(()),
    "generator_with_gaps": lambda: iter(["", "a", b"", b"b"]),
    "large_generator": lambda: iter([LARGE, LARGE]),
    "generator_with_length": lambda: Response(iter([b"ab", b"cd"]), headers={"Content-Length": "4"}),
    "events": lambda: Response((f"data: {n}\n\n" for n in range(3)), mimetype="text/event-stream"),
    "stream_in_context": stream_in_context,
    "stream_outside_context": stream_outside_context,
    "file": lambda: send(b"0123456789"),
    "large_file": lambda: send(LARGE),
    "template": lambda: flask.render_template_string("{{ request.args.case }} {{ '<' }} {{ g.get('a') }}"),
    "url_for": lambda: flask.url_for("userfunc_call", path="a b", q=1, _external=True),
    "callback": with_callback,
    "callback_and_abort": with_callback_and_abort,
    "g": with_g,
    "read_session": lambda: {"user": session.get("user")},
    "copied_context": with_copied_context,
    "nested_contexts": with_nested_contexts,
    "app": lambda: [NAME_AT_IMPORT, current_app.logger.name, flask.has_request_context()],
}

FAILURES = {
    "exception": divide,
    "none": lambda: None,
    "number": lambda: 5,
    "short_tuple": lambda: ("a",),
    "long_tuple": lambda: ("a", 200, {}, 1),
    "unserialisable": lambda: {"a": object()},
    "lone_surrogate": lambda: "\ud800",
    "header_with_newline": lambda: ("a", {"X-A": "1\nX-B: 2"}),
    "header_with_return": lambda: ("a", {"X-A": "1\r"}),
    "generator_fails": fail_before_first_chunk,
}


def digest(data):
    return [len(data), hashlib.sha256(data).hexdigest()]


def describe_request():
    added_by_gateway = ("X-Fission-", "X-Forwarded-", "Forwarded", "Connection", "Transfer-Encoding")
    names = ("method", "path", "full_path", "url", "host", "script_root", "endpoint", "view_args", "mimetype")
    return {
        **{name: getattr(request, name) for name in names},
        "type": type(request._get_current_object()).__qualname__,
        "attributes": sorted(vars(request)),
        "header_attributes": sorted(vars(request.headers)),
        "origin": [request.scheme, request.remote_addr],
        "rule": request.url_rule.rule,
        "query": request.query_string.decode(),
        "args": request.args.to_dict(flat=False),
        "cookies": request.cookies.to_dict(),
        "headers": {
            name: value
            for name, value in request.headers
            if not name.startswith(added_by_gateway) and (name, value) != ("Content-Length", "0")
        },
        "form": request.form.to_dict(flat=False),
        "files": {name: [file.filename, digest(file.read())] for name, file in request.files.items()},
        "data": digest(request.data),
    }


def limited_body():
    request.max_content_length = 4
    return request.get_data()


READERS = {
    "request": describe_request,
    "json": lambda: [request.get_json()],
    "lines": lambda: [line.decode() for line in request.stream],
    "limited": limited_body,
}


def main():
    return {**ANSWERS, **FAILURES, **READERS}[request.args.get("case", "request")]()
