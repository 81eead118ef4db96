"""Python functions in Kubeless's convention, from the Function to the caller."""

import pytest
from harness import PATIENCE, kubeless, wait_until, web
from harness.kubeless import Home
from harness.origin import Origin

HANDLER = """
    import bottle
    from greetings import greet

    def get(event, context):
        user = event["extensions"]["request"].get_header("X-User")
        if user == "stranger":
            return bottle.HTTPResponse({"error": "no"}, 403, {"X-Why": "unknown"})
        return {"text": greet(user), "data": event["data"], "id": event["event-id"], "context": context}
"""


@pytest.mark.both_backends
def test_a_handler_in_a_subfolder_chooses_its_status_and_an_exception_is_no_200(home):
    code = {"src/api/user.py": HANDLER, "src/api/greetings.py": "greet = lambda name: 'hello ' + name"}
    home.deploy(kubeless.function("user", "python", code, handler="src/api/user.get", timeout="90"))

    headers = {"X-User": "ann", "Content-Type": "application/json", "Event-Id": "7"}
    context = {"function-name": "get", "timeout": 90.0, "runtime": "python3.8", "memory-limit": "0"}
    reply = home.call("user", "POST", body=b"[1]", headers=headers)
    assert reply.json() == {"text": "hello ann", "data": [1], "id": "7", "context": context}

    refused = home.call("user", headers={"X-User": "stranger"})
    assert (refused.status, refused.headers["X-Why"], refused.json()) == (403, "unknown", {"error": "no"})

    failed = home.call("user")
    assert (failed.status, failed.reason) == (500, "function_error") and "TypeError" not in failed.text
    wait_until(lambda: "(src/api/greetings.py, line 1)" in home.server.logs("user", home.name))


def test_the_status_lists_the_functions_that_exist(home):
    code = kubeless.returning("python", "''")
    ready = home.outcome(kubeless.function("typo", "python", code, handler="main.handel"))
    assert ready["status"] == "False"
    assert "main.py has no function 'handel'; it defines handle" in ready["message"]


def test_a_call_that_times_out_gets_408_and_its_process_is_ended(home, gate):
    code = """
        import signal, socket

        def handle(event, context):
            query = event["extensions"]["request"].query
            if query.gate:
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                connection = socket.create_connection((query.host, int(query.port)))
                connection.sendall(f"{query.gate} stuck\\n".encode())
                connection.recv(1)
            return "well"
    """
    home.deploy(kubeless.function("slow", "python", code, timeout="3"))
    # The timeout also limits the wait for an instance.
    wait_until(lambda: home.call("slow").text == "well")
    assert web.request(f"{home.url('slow')}?{gate.query}").status == 408
    connection = gate.arrival().connection
    connection.settimeout(PATIENCE)
    assert connection.recv(1) == b""
    wait_until(lambda: home.call("slow").text == "well")


def test_dependencies_are_installed_for_a_module_named_test(home, make_server):
    # The worker's own libraries are not on the index below, and so are installed first.
    home.deploy(kubeless.function("first", "python", kubeless.returning("python", "''")))
    code = "import greeting\n" + kubeless.returning("python", "greeting.TEXT")
    with Origin() as origin:
        origin.publish_wheel("greeting", "1.0", "TEXT = 'from a dependency'")
        own = Home(make_server(env=origin.settings()), "own")
        own.deploy(kubeless.function("built", "python", code, handler="test.handle", deps="greeting==1.0"))
    assert own.call("built").text == "from a dependency"
