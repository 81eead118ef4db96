import os
import sys
import time
from pathlib import Path

import greeting
import sibling
from flask import request


def handle():
    match request.headers["event-type"]:
        case "echo":
            return request.get_data()
        case "greet":
            return f"Grüße, {request.get_data(as_text=True)} ✓"
        case "json":
            return {"name": request.json["name"], "sum": sum(request.json["numbers"])}
        case "method":
            return request.method
        case "header":
            return request.headers["X-Note"], {"X-Reply": request.headers["X-Note"]}
        case "query":
            return request.args["q"]
        case "path":
            return request.headers["X-Fission-Params-Id"]
        case "status":
            return "teapot", 418
        case "throw":
            raise RuntimeError("thrown on purpose")
        case "hang":
            time.sleep(3600)
        case "log":
            print("out", request.get_data(as_text=True))
            print("err", request.get_data(as_text=True), file=sys.stderr)
            return "logged"
        case "file":
            return Path(request.get_data(as_text=True)).read_bytes()
        case "variable":
            return os.environ[request.get_data(as_text=True)]
        case "sibling":
            return sibling.TEXT
        case "dependency":
            return greeting.TEXT
