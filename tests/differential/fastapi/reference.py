"""FastAPI on uvicorn with Fission's routes: `reference.py FOLDER MODULE.FUNCTION`. Prints its port."""

import importlib
import inspect
import socket
import sys

import uvicorn
from fastapi import FastAPI, Request

METHODS = ["GET", "POST", "PUT", "HEAD", "OPTIONS", "DELETE"]


def main():
    folder, entrypoint = sys.argv[1:]
    sys.path.append(folder)
    module_name, function_name = entrypoint.split(".")
    function = getattr(importlib.import_module(module_name), function_name)

    async def view(request: Request):
        return await function(request) if inspect.iscoroutinefunction(function) else function(request)

    app = FastAPI()
    for path in ("/", "/{path_name:path}"):
        app.add_api_route(path, view, methods=METHODS)

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])


if __name__ == "__main__":
    main()
