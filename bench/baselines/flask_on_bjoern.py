"""The server in Fission's Python image, less its loader and its logging."""

import os

import bjoern  # type: ignore[import-not-found, import-untyped, unused-ignore]
from flask import Flask, request

app = Flask(__name__)


@app.get("/")
def hello() -> str:
    return "hello " + request.headers["x-name"]


bjoern.run(app, "127.0.0.1", int(os.environ["PORT"]))
