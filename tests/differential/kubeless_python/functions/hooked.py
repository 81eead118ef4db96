"""The same function, in a module that adds to Bottle's default application."""

import bottle
from cases import main

__all__ = ["main"]


@bottle.hook("before_request")
def check_user():
    if bottle.request.get_header("X-User") == "stranger":
        bottle.abort(401)


@bottle.hook("after_request")
def allow_any_origin():
    bottle.response.set_header("Access-Control-Allow-Origin", "*")


@bottle.route("/extra/<number:int>", method=["GET", "PUT"])
def extra(number):
    return {"number": number}


@bottle.error(500)
def explain(error):
    return f"failed with {type(error.exception).__name__}"
