import os
import sys
import time
from pathlib import Path

import greeting
import sibling
from bottle import HTTPResponse


def handle(event, context):
    data, request = event["data"], event["extensions"]["request"]
    match event["event-type"]:
        case "echo":
            return data
        case "greet":
            return f"Grüße, {data.decode()} ✓"
        case "json":
            return {"name": data["name"], "sum": sum(data["numbers"])}
        case "method":
            return request.method
        case "header":
            return HTTPResponse(request.headers["X-Note"], headers={"X-Reply": request.headers["X-Note"]})
        case "query":
            return request.query.q
        case "path":
            return request.path.rpartition("/")[2]
        case "status":
            return HTTPResponse("teapot", 418)
        case "throw":
            raise RuntimeError("thrown on purpose")
        case "hang":
            time.sleep(3600)
        case "log":
            print("out", data.decode())
            print("err", data.decode(), file=sys.stderr)
            return "logged"
        case "file":
            return Path(data.decode()).read_bytes()
        case "variable":
            return os.environ[data.decode()]
        case "sibling":
            return sibling.TEXT
        case "dependency":
            return greeting.TEXT
