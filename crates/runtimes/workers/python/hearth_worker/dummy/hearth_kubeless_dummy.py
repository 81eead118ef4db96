"""The function that a Kubeless worker warms up with. It does what most real ones do, and has no effect."""

import json
import os
from typing import Any

import bottle

GREETING = os.environ.get("GREETING", "Hello")


def main(event: dict[str, Any], context: dict[str, Any]) -> object:
    request = event["extensions"]["request"]
    if request.path == "/response":
        return bottle.HTTPResponse({"method": bottle.request.method}, 201, {"Cache-Control": "no-store"})
    if request.path == "/json":
        return {"echo": json.dumps(event["data"]), "name": context["function-name"]}
    if request.path == "/text":
        return f"{GREETING}, {request.query.get('name', 'world')}!\n"
    return "Hello, " + request.get_header("User-Agent", request.headers["Host"])
