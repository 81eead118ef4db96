"""A function that shows the trace context that it gets, and ways to call it."""

import secrets

from harness import web

CODE = """
import os, socket

from flask import Response, request


def main():
    if "say" in request.args:
        print(request.args["say"])
    if "gate" in request.args:
        with socket.create_connection((request.args["host"], int(request.args["port"]))) as gate:
            gate.sendall(f"{request.args['gate']} it\\n".encode())
            gate.recv(1)
    if "throw" in request.args:
        raise ValueError("no such order")
    if "break" in request.args:
        return Response(str(1 / number) for number in (1, 0))
    seen = {name.lower(): value for name, value in request.headers}
    seen["variables"] = [name for name in os.environ if name.startswith("OTEL_")]
    return seen, int(request.args.get("status", 200))
"""
CALLER = "b7ad6b7169203331"


def new_trace(flags: str = "01") -> tuple[str, dict[str, str]]:
    """Its id, and the headers of a request within it."""
    trace = secrets.token_hex(16)
    return trace, {"traceparent": f"00-{trace}-{CALLER}-{flags}"}


def call(url: str) -> str:
    """Returns the id of its trace."""
    trace, headers = new_trace()
    web.request(url, headers=headers)
    return trace
