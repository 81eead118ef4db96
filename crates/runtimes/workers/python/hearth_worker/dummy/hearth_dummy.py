"""The function that a worker warms up with. It does what most real ones do, and has no effect."""

import json
import os

from flask import current_app, g, jsonify, request

GREETING = os.environ.get("GREETING", "Hello")


def main() -> object:
    if request.path == "/response":
        return jsonify(method=request.method, size=len(request.get_data())), 201
    if request.path == "/json":
        g.body = request.get_json()
        return {"echo": json.dumps(g.body), "logger": current_app.logger.name}
    if request.path == "/text":
        return f"{GREETING}, {request.args.get('name', 'world')}!\n", 200, {"Content-Type": "text/plain"}
    return "Hello, " + request.headers.get("User-Agent", request.headers["Host"])
