from flask import request


def main() -> str:
    greeting = "hello " + request.headers["x-name"]
    print(greeting)
    return greeting
