"""Plain Flask with Fission's routes: `reference.py FOLDER MODULE`. Prints its port, then serves."""

import importlib
import sys

from flask import Flask
from werkzeug.serving import make_server

METHODS = ["GET", "POST", "PUT", "HEAD", "OPTIONS", "DELETE"]


def main():
    folder, module_name = sys.argv[1:]
    sys.path.append(folder)
    app = Flask("server", static_folder=None, root_path=folder)
    with app.test_request_context("/v2/specialize", method="POST"):
        function = importlib.import_module(module_name).main

    def view(**_):
        return function()

    for rule in ("/", "/<path:path>"):
        app.add_url_rule(rule, "userfunc_call", view, methods=METHODS)

    server = make_server("127.0.0.1", 0, app)
    print(server.port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
