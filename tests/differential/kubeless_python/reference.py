"""Plain Bottle with Kubeless's routes: `reference.py FOLDER MODULE`. Prints its port, then serves."""

import importlib
import sys
from wsgiref.simple_server import WSGIRequestHandler, make_server

import bottle

EVENT_HEADERS = ("event-id", "event-type", "event-time", "event-namespace")


class Handler(WSGIRequestHandler):
    def get_environ(self):
        environ = super().get_environ()
        # wsgiref invents one, and Kubeless's server does not.
        if "Content-Type" not in self.headers:
            del environ["CONTENT_TYPE"]
        return environ


def main():
    folder, module_name = sys.argv[1:]
    sys.path.insert(0, folder)
    function = importlib.import_module(module_name).main
    context = {"function-name": "main", "timeout": 180.0, "runtime": "python3.8", "memory-limit": "0"}
    bottle.BaseRequest.MEMFILE_MAX = 100 * 1024 * 1024
    app = bottle.app()
    app.get("/healthz")(lambda: "OK")

    @app.route("/<:re:.*>", method=["GET", "POST", "PATCH", "DELETE"])
    def call():
        request = bottle.request
        is_json = request.get_header("content-type") == "application/json"
        event = {"data": request.json if is_json else request.body.read()}
        event |= {name: request.get_header(name) for name in EVENT_HEADERS}
        event["extensions"] = {"request": request.copy()}
        return function(event, context)

    def serve(environ, start_response):
        if not environ["CONTENT_LENGTH"]:
            del environ["CONTENT_LENGTH"]
        # From an iterator, wsgiref does not work out a Content-Length of its own.
        yield from app(environ, start_response)
        yield b""

    server = make_server("127.0.0.1", 0, serve, handler_class=Handler)
    print(server.server_port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
