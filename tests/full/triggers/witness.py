"""A function of Fission or of Kubeless that shows each call to the test's gate, and answers as it is told."""

import base64
import json
import os
import socket


def ask(request, body):
    host, port, gate, function = os.environ["GATE"].split()
    call = {
        "function": function,
        "method": request.method,
        "headers": dict(request.headers),
        "body": base64.b64encode(body).decode(),
    }
    with socket.create_connection((host, int(port))) as connection, connection.makefile() as lines:
        connection.sendall(f"{gate} {json.dumps(call)}\n".encode())
        answer = json.loads(lines.readline())
    return base64.b64decode(answer["body"]), answer["status"], answer["headers"]


def main():
    from flask import request

    return ask(request, request.get_data())


def handle(event, context):
    import bottle

    request = event["extensions"]["request"]
    return bottle.HTTPResponse(*ask(request, request.body.read()))
