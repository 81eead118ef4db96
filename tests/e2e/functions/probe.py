"""Does what its path asks, or else describes the request. probe.js is its twin."""

import hashlib
import itertools
import os
import socket
import time
import uuid
from pathlib import Path

import requests
from flask import Response, request

VERSION = "first"
INSTANCE = uuid.uuid4().hex
MEBIBYTE = 1 << 20


def wait_at_gate(query):
    with socket.create_connection((query["host"], int(query["port"]))) as connection:
        connection.sendall(f"{query['gate']} {INSTANCE}\n".encode())
        connection.recv(1)


def describe(_query):
    headers = {name.lower(): value for name, value in request.headers}
    return {"method": request.method, "url": request.full_path.removesuffix("?"), "headers": headers}


def hold(query):
    wait_at_gate(query)
    return {}


def sleep(query):
    began = time.time()
    time.sleep(float(query["seconds"]))
    return {"began": began, "ended": time.time()}


def say(query):
    print(query["text"])
    return {}


def read_file(query):
    path = Path(query["path"])
    return {"content": path.read_text() if path.exists() else None}


def throw(query):
    print(query.get("text", ""), end="")
    raise ValueError("a private particular")


def spin(_query):
    while True:
        pass


def allocate(query):
    return {"mebibytes": len([b"x" * MEBIBYTE for _ in range(int(query["mebibytes"]))])}


def recurse(query):
    depth = int(query["depth"])
    if depth == 0:
        return {"depth": 0}
    inner = requests.get(query["url"], {"url": query["url"], "depth": depth - 1})
    return {"depth": inner.json()["depth"] + 1}


def call(query):
    reply = requests.get(query["url"])
    return {"status": reply.status_code, "body": reply.text}


def digest(query):
    if "gate" in query:
        wait_at_gate(query)
    total = hashlib.sha256()
    while chunk := request.stream.read(MEBIBYTE):
        total.update(chunk)
    return {"sha256": total.hexdigest()}


def download(query):
    def chunks():
        for number in range(int(query["mebibytes"])):
            print(f"producing {number}")
            yield bytes([number % 256]) * MEBIBYTE

    return Response(chunks())


def events(query):
    def gated():
        for number in range(3):
            yield f"data: {number}\n\n"
            wait_at_gate(query)
        if "fail" in query:
            throw(query)

    return Response(gated(), content_type="text/event-stream")


def ticks(_query):
    def endless():
        try:
            for number in itertools.count():
                yield f"{number}\n"
                time.sleep(0.01)
        finally:
            print("the stream was closed")

    return Response(endless())


ACTIONS = {
    "/allocate": allocate,
    "/block": hold,
    "/call": call,
    "/digest": digest,
    "/download": download,
    "/env": lambda _query: {"env": dict(os.environ)},
    "/events": events,
    "/exit": lambda _query: os._exit(7),
    "/file": read_file,
    "/hold": hold,
    "/recurse": recurse,
    "/say": say,
    "/sleep": sleep,
    "/spin": spin,
    "/status": lambda query: ("my own words", int(query["code"]), {"X-Own": "yes"}),
    "/throw": throw,
    "/ticks": ticks,
}


def main():
    result = ACTIONS.get(request.path, describe)(request.args)
    return {"instance": INSTANCE, "version": VERSION, **result} if isinstance(result, dict) else result
