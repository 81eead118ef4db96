"""The same behaviours, in an application that the function has customised as it was imported."""

import cases
from flask import current_app, g, request, session

app = current_app._get_current_object()
app.secret_key = "for tests"
app.json.sort_keys = False
torn_down = []


@app.before_request
def guard():
    g.user = request.headers.get("X-User")
    return ("keep out", 401) if g.user == "stranger" else None


@app.after_request
def stamp(response):
    response.headers["X-Stamp"] = str(g.user)
    return response


@app.teardown_request
def note_teardown(_):
    torn_down.append(request.path)


@app.errorhandler(404)
def not_found(error):
    return {"missing": error.name}, 404


@app.errorhandler(ZeroDivisionError)
def cannot_divide(_):
    return "cannot divide", 422


@app.errorhandler(500)
def apologise(error):
    return f"sorry: {type(error.original_exception).__name__}", 500


@app.route("/extra/<int:number>/", methods=["GET", "PATCH"])
def extra(number):
    return {"number": number}


@app.get("/visits")
def visits():
    session["visits"] = session.get("visits", 0) + 1
    return str(session["visits"])


@app.get("/torn-down")
def last_teardown():
    return torn_down[-1]


def add_header(inner):
    def middleware(environ, start_response):
        return inner(environ, lambda status, headers: start_response(status, [*headers, ("X-Wrapped", "1")]))

    return middleware


app.wsgi_app = add_header(app.wsgi_app)
main = cases.main
