"""What a Kubeless function sees and may do in the Python worker, where plain Bottle is no guide."""

import json

import pytest
from workers.frames import MAX_PAYLOAD, Frame, Kind
from workers.python_worker import KubelessWorkers


@pytest.fixture
def workers(kubeless_python_libraries, tmp_path):
    with KubelessWorkers(kubeless_python_libraries, tmp_path) as workers:
        yield workers


def test_each_call_gets_the_context_anew_and_globals_persist(workers):
    source = """
        calls = []

        def main(event, context):
            calls.append(dict(context))
            context.clear()
            return {"calls": calls}
    """
    variables = {"FUNC_TIMEOUT": "7", "FUNC_RUNTIME": "python3.8", "FUNC_MEMORY_LIMIT": "128Mi"}
    worker = workers.run(source, variables)
    worker.call()
    context = {"function-name": "main", "timeout": 7.0, "runtime": "python3.8", "memory-limit": "128Mi"}
    assert worker.call().text == json.dumps({"calls": [context, context]})


@pytest.mark.parametrize("path", ["/a", "/%61"], ids=["shortcut", "through-bottle"])
def test_the_event_is_a_dict_that_can_be_printed_copied_and_pickled(workers, path):
    worker = workers.run("""
        import bottle, copy, json, pickle

        def main(event, context):
            assert type(event) is dict and type(context) is dict
            print(event)
            untouched = pickle.dumps(event)
            request = event["extensions"]["request"]
            assert isinstance(request, bottle.BaseRequest) and request.environ is bottle.request.environ
            request.user = request.forms.user + request.query.x + request.headers["Host"]
            copies = [pickle.loads(untouched), pickle.loads(pickle.dumps(event)), copy.deepcopy(event)]
            requests = [it["extensions"]["request"] for it in copies]
            assert [it.forms.user for it in requests] == ["ann"] * 3 and requests[2].user == "ann1h"
            return json.dumps(event, default=repr)
    """)
    headers = [("host", "h"), ("event-id", "7"), ("content-length", "8")]
    reply = worker.call(f"{path}?x=1", method="POST", headers=headers, body=b"user=ann")
    request = "<PicklableBottleRequest: POST http://h/a?x=1>"
    assert reply.kind == Kind.RESPONSE, reply.text
    assert json.loads(reply.text) == {
        "data": "b'user=ann'",
        "event-id": "7",
        "event-type": None,
        "event-time": None,
        "event-namespace": None,
        "extensions": {"request": request},
    }
    assert f"'extensions': {{'request': {request}}}}}\n" in worker.log()


def test_the_request_is_built_only_when_used_and_outlives_its_call(workers):
    worker = workers.run("""
        earlier = []

        def main(event, context):
            earlier.append(event["extensions"]["request"])
            return f"{'environ' in vars(earlier[-1])} {[it.path for it in earlier[:-1]]}"
    """)
    assert [worker.call(path).text for path in ("/a", "/b")] == ["False []", "False ['/a']"]


@pytest.mark.parametrize("path", ["/a", "/%61"], ids=["shortcut", "through-bottle"])
def test_a_body_is_freed_with_its_call(workers, path):
    worker = workers.run("""
        import gc, weakref

        gc.disable()
        bodies = []

        def main(event, context):
            request = event["extensions"]["request"]
            bodies.append(weakref.ref(request.body))
            return f"{request.get_header('host')} {[it() is None for it in bodies]}"
    """)
    worker.call(path, method="POST", body=b"a")
    assert worker.call(path).text == "None [True, False]"


def test_a_status_and_headers_last_for_one_call(workers):
    worker = workers.run("""
        import bottle

        bottle.response.status = 418

        def main(event, context):
            if bottle.request.path != "/":
                bottle.response.status = 403
                bottle.response.set_header("X-Why", "no")
                bottle.response.set_cookie("a", "1")
            if bottle.request.path == "/fail":
                raise KeyError
            return "text"
    """)
    plain = worker.call()
    assert (plain.status, plain.headers) == (200, [("content-type", "text/html; charset=UTF-8")])
    refused = worker.call("/refuse")
    assert refused.status == 403 and {("x-why", "no"), ("set-cookie", "a=1")} < set(refused.headers)
    for path in ("/refuse", "/fail", "/%72efuse", "/metrics"):
        worker.call(path)
        again = worker.call()
        assert (again.status, again.headers) == (plain.status, plain.headers)


@pytest.mark.parametrize("path", ["/a", "/%61"], ids=["shortcut", "through-bottle"])
def test_an_exception_is_never_a_reply(workers, path):
    worker = workers.run("""
        def main(event, context):
            return eval(event["data"])
    """)
    for expression, summary in {
        b"1 / 0": "ZeroDivisionError: division by zero (main.py, line 2)",
        b"ValueError('returned')": "ValueError: returned (main.py, line 1)",
        b"(1 / 0 for _ in 'a')": "ZeroDivisionError: division by zero (main.py, line 1)",
        b"{'a': b''}": "TypeError: Object of type bytes is not JSON serializable (main.py, line 1)",
        b"5": "TypeError: a function cannot return int; return str, bytes, a dict or a bottle.HTTPResponse",
        b"[{'a': 1}]": "TypeError: a function cannot return a list of dict; return",
    }.items():
        reply = worker.call(path, method="POST", body=expression)
        assert reply.kind == Kind.FAILED and reply.text.startswith(summary)
    assert worker.call(path, method="POST", body=b"'well'").text == "well"


@pytest.mark.parametrize("path", ["/a", "/%61"], ids=["shortcut", "through-bottle"])
def test_a_generator_streams_and_a_late_error_cuts_the_reply(workers, path):
    worker = workers.run("""
        import bottle

        def main(event, context):
            yield "first"
            yield bottle.request.path
            bottle.abort(400)
    """)
    frames = [worker.call(path), worker.receive()]
    assert [(it.text, it.more) for it in frames] == [("first", True), ("/a", True)]
    assert worker.receive().kind == Kind.FAILED


def test_a_generator_is_closed_when_the_caller_goes(workers):
    worker = workers.run("""
        def main(event, context):
            try:
                while True:
                    yield "more" * 1000
            finally:
                print("closed")
    """)
    worker.send(Frame(Kind.CANCEL, worker.call().id))
    while (frame := worker.receive()).more:
        pass
    assert (frame.kind, worker.log()) == (Kind.DATA, "closed\n")


def test_an_endless_body_is_refused(workers):
    worker = workers.run("def main(event, context):\n    return 'called'")
    request = worker.request(method="POST", headers=[("transfer-encoding", "chunked")], more=True)
    sent = 0
    while (frame := worker.receive()).kind == Kind.CREDIT:
        worker.send(Frame(Kind.DATA, request, bytes(frame.argument), more=True))
        sent += frame.argument
    assert (frame.status, sent // MAX_PAYLOAD) == (413, 100)
    assert worker.call().text == "called"


def test_metrics_count_calls_and_failures_beside_the_functions_own(workers):
    worker = workers.run("""
        import bottle, prometheus_client

        ORDERS = prometheus_client.Counter("orders", "Orders taken")

        def main(event, context):
            ORDERS.inc()
            return eval(event["data"])
    """)
    for expression in (b"'well'", b"1 / 0", b"bottle.abort(404)"):
        worker.call(method="POST", body=expression)
    assert worker.call("/healthz").text == "OK"
    assert {
        "orders_total 3.0",
        'function_calls_total{method="POST"} 3.0',
        'function_failures_total{method="POST"} 1.0',
        'function_duration_seconds_bucket{le="+Inf",method="POST"} 3.0',
    } < set(worker.call("/metrics").text.splitlines())


def test_a_function_may_run_an_application_of_its_own(workers):
    worker = workers.run("""
        import bottle

        api = bottle.Bottle()
        api.get("/users/<name>")(lambda name: {"name": name, "path": bottle.request.path})

        def main(event, context):
            return api(dict(event["extensions"]["request"].environ), lambda *_: None)
    """)
    found = worker.call("/users/ann")
    assert (found.status, json.loads(found.text)) == (200, {"name": "ann", "path": "/users/ann"})
    assert worker.call("/other").status == 404
