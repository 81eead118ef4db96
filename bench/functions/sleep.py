import time

from flask import request


def main() -> str:
    time.sleep(1)
    return "hello " + request.headers["x-name"]
