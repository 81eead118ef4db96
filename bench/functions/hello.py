from flask import request


def main() -> str:
    return "hello " + request.headers["x-name"]
