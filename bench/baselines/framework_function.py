import flask


def hello(_request: flask.Request) -> str:
    return "hello " + flask.request.headers["x-name"]
