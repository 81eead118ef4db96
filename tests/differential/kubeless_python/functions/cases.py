"""One Kubeless function with many behaviours, chosen by `?case=`. With none it describes its arguments."""

import collections
import hashlib
import io
import os

import bottle
from bottle import HTTPError, HTTPResponse, abort, redirect, response


def summary(value):
    return f"{len(value)} {hashlib.sha256(value).hexdigest()}" if isinstance(value, bytes) else value


def describe(event, context):
    request = event["extensions"]["request"]
    return {
        "event": {key: summary(value) for key, value in event.items() if key != "extensions"},
        "keys": [*event, *event["extensions"]],
        "context": context,
        "method": [request.method, bottle.request.method],
        "path": [request.path, bottle.request.path],
        "query": list(request.query.allitems()),
        "headers": [request.get_header(name) for name in ("x-a", "Content-Type", "content-length")],
        "cookies": dict(request.cookies),
        "auth": request.auth,
        "body": summary(request.body.read()),
        "forms": list(request.forms.allitems()) if "form" in request.content_type else None,
        "files": [
            [it.filename, summary(it.file.read())]
            for it in (request.files.values() if "multipart" in request.content_type else ())
        ],
    }


def throw(error):
    raise error


def after(change, value):
    change()
    return value


def with_cookies():
    reply = HTTPResponse("text", 202)
    reply.set_cookie("a", "1", path="/", httponly=True)
    reply.set_cookie("b", "two words")
    return reply


def stream(*chunks):
    for chunk in chunks:
        yield chunk() if callable(chunk) else chunk


ANSWERS = {
    "text": lambda: "héllo",
    "empty_text": lambda: "",
    "large_text": lambda: "é" * 300_000,
    "bytes": lambda: b"\x00\xff",
    "none": lambda: None,
    "false": lambda: False,
    "dict": lambda: {"b": [1, None], "a": "é"},
    "empty_dict": lambda: {},
    "ordered_dict": lambda: collections.OrderedDict(a=1),
    "status_code_as_data": lambda: {"statusCode": 403, "body": "no"},
    "list_of_text": lambda: ["a", "é"],
    "tuple_of_bytes": lambda: (b"a", b"b"),
    "empty_list": lambda: [],
    "file": lambda: io.BytesIO(b"0123456789" * 20_000),
    "static_file": lambda: bottle.static_file("absent.txt", os.path.dirname(__file__)),
    "generator": lambda: stream("", "a", "é"),
    "generator_of_bytes": lambda: stream(b"a", b"b"),
    "empty_generator": lambda: stream(),
    "generator_sets_status": lambda: stream(lambda: setattr(response, "status", 201), "a"),
    "generator_aborts": lambda: stream(lambda: abort(409, "taken")),
    "response": lambda: HTTPResponse("no", 403, {"X-Why": "é"}),
    "response_of_dict": lambda: HTTPResponse({"a": 1}, 201),
    "response_of_generator": lambda: HTTPResponse(stream("a", "b"), 202),
    "raised_response": lambda: throw(HTTPResponse({"a": 1}, 418)),
    "no_content": lambda: HTTPResponse("dropped", 204),
    "not_modified": lambda: HTTPResponse("dropped", 304, ETag='"a"'),
    "cookies": with_cookies,
    "error": lambda: HTTPError(404, KeyError("<a>")),
    "abort": lambda: abort(401, "who?"),
    "abort_500": lambda: abort(500),
    "redirect": lambda: redirect("https://example.com/elsewhere?a=1"),
    "set_status": lambda: after(lambda: setattr(response, "status", 403), {"a": 1}),
    "set_charset": lambda: after(lambda: response.set_header("Content-Type", "a/b; charset=latin-1"), "é"),
    "set_cookie": lambda: after(lambda: response.set_cookie("a", "1"), None),
    "set_then_replaced": lambda: after(lambda: response.set_header("X-A", "1"), HTTPResponse("a")),
}

FAILURES = {
    "exception": lambda: 1 / 0,
    "number": lambda: 5,
    "list_of_dicts": lambda: [{"a": 1}],
    "text_and_status": lambda: ("a", 201),
    "not_json": lambda: {"a": {1}},
    "generator_fails": lambda: stream(lambda: 1 / 0),
    "header_with_newline": lambda: HTTPResponse("a", headers={"X-A": "1\nX-B: 2"}),
}


def main(event, context):
    case = event["extensions"]["request"].query.case
    return (ANSWERS | FAILURES)[case]() if case else describe(event, context)
