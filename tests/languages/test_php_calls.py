"""What is particular to PHP's worker."""

import json
from pathlib import Path

import pytest
from languages.php_worker import php, php_libraries  # noqa: F401
from workers.frames import Frame, Kind

# ruff: noqa: F811

pytestmark = [pytest.mark.family("php"), pytest.mark.one_machine]

JSON = ("content-type", "application/json")
# A script with a declaration runs in a process of its own.
KINDS_OF_SCRIPT = pytest.mark.parametrize(
    "start", ["<?php ", "<?php function f() {} "], ids=["plain", "forked"]
)


def handler(body: str) -> str:
    return f"<?php\nfunction handler($c) {{ $out = $c['response']->getBody();\n{body} }}"


def writing(text: str, name: str = "handler") -> str:
    return f"<?php function {name}($c) {{ $c['response']->getBody()->write('{text}'); }}"


@pytest.mark.parametrize(
    ("code", "entrypoint"),
    [
        (writing("right"), ""),
        (writing("right", "greet"), "any.php::greet"),
        ("<?php class A { function handler() {} } echo 'right';", ""),
        ("<?php function handler() {} echo 'right';", "any.php"),
        ("right", ""),
        ({"index.php": writing("right"), "other.php": "wrong"}, ""),
        ({"only.php": "right", "notes.txt": ""}, ""),
        ({"nameless": writing("right", "greet")}, "hello.php::greet"),
        ({"a/b.php": writing("right").replace("<?php", "<?php namespace Shop;")}, r"a/b.php::Shop\handler"),
        ({"a.php": "<?php class A { static " + writing("right", "run")[6:] + "}"}, "a.php::A::run"),
    ],
)
def test_entrypoint(php, code, entrypoint):
    worker = php.serve(code, entrypoint)
    assert [worker.call().text for _ in range(2)] == ["right", "right"]
    assert worker.log() == ""


@pytest.mark.parametrize(
    ("code", "entrypoint", "error"),
    [
        ("<?php\n\nfunction f( {", "hi.php::f", "PHP Parse error: syntax error, * in hi.php on line 3"),
        ({"a/b.php": "<?php\necho 1 2;"}, "a/b.php", "PHP Parse error: syntax error, * in a/b.php on line 2"),
        (
            {"a.php": "<?php require 'b.php';", "b.php": "<?php\n)"},
            "a.php::f",
            "PHP Parse error: * in b.php on line 2",
        ),
        ("<?php\nfunction f($a, $a) {}", "a.php::f", "PHP Fatal error: Redefinition * in a.php on line 2"),
        ("<?php\nthrow new Exception('no');", "a.php::f", "Exception: no* in a.php on line 2"),
        ("<?php die('no');", "a.php::f", "the function called exit or die*loaded"),
        ("<?php ", "a.php::f", "a.php defines no function* f"),
        ({"a.php": "a"}, "b.php", "the package has no file b.php;* a.php"),
        ({"a.php": "a", "b.php": "b"}, "", "the function has no entrypoint;* a.php, b.php"),
    ],
)
def test_load_fails_with_the_cause_and_its_place(php, code, entrypoint, error):
    start, end = error.split("*")
    said = php.refusal(code, entrypoint)
    assert said.startswith(start) and said.endswith(end), said


def test_a_result_that_is_not_sent_is_named_once(php):
    worker = php.serve(handler("return 'lost';"), "")
    assert [worker.call().text for _ in range(2)] == ["", ""]
    assert worker.log().count("the function's result is not sent") == 1


def test_handler_keeps_its_state_and_its_globals(php):
    code = "<?php $calls = 10; " + handler("global $calls; echo 'aside'; $out->write((string) ++$calls);")[5:]
    worker = php.serve(code)
    assert [worker.call().text for _ in range(2)] == ["11", "12"]
    assert worker.log() == "asideaside"


def test_script_starts_afresh_at_each_call(php):
    script = """<?php
        require_once 'settings.php';
        const WORD = 'call';
        class Counter { static $calls = 0; }
        function report() { global $greeting; echo $greeting, ' ', WORD, ' ', ++Counter::$calls; }
        register_shutdown_function(fn () => print ' ' . $request->getMethod());
        report();
        $logger->warning('noted');"""
    worker = php.serve({"index.php": script, "settings.php": "<?php $greeting = 'hello';"})
    assert [worker.call().text for _ in range(3)] == ["hello call 1 GET"] * 3
    assert worker.log().count("Function.WARNING: noted") == 3


def test_plain_script_keeps_neither_variables_nor_memory(php):
    worker = php.serve("<?php $n = ($n ?? 0) + 1; echo $n, ' ', memory_get_usage();")
    replies = [worker.call().text.split() for _ in range(3000)]
    assert {calls for calls, _ in replies} == {"1"}
    assert int(replies[-1][1]) - int(replies[10][1]) < 100_000


@KINDS_OF_SCRIPT
def test_script_sets_status_and_headers_for_one_call(php, start):
    worker = php.serve(
        start
        + """echo 'body'; if ($_GET) {
            header('X-A: 1'); header('X-A: 2'); header('X-A: 3', false); header("X-B: 1\\r\\nX-C: 2");
            setcookie('c', 'a b', ['path' => '/', 'httponly' => true]); http_response_code(418); }"""
    )
    reply = worker.call("/?set=1")
    assert (reply.status, reply.text) == (418, "body")
    assert reply.headers == [("x-a", "2"), ("x-a", "3"), ("set-cookie", "c=a%20b; path=/; HttpOnly")]
    assert "header() needs one line" in worker.log()
    assert (worker.call().status, worker.call().headers) == (200, [])


@KINDS_OF_SCRIPT
def test_warnings_go_to_the_log_and_errors_fail_the_call(php, start):
    worker = php.serve(
        start + "ini_set('display_errors', 1); echo $missing, 'body'; ob_start();\n$_GET && absent();",
        "a.php",
    )
    failed = worker.call("/?fail=1")
    assert (failed.kind, failed.text) == (
        Kind.FAILED,
        "Error: Call to undefined function absent() in a.php on line 2",
    )
    assert worker.call().text == "body"
    assert "PHP Warning: Undefined variable $missing" in worker.log()


def test_script_that_is_killed_fails_only_its_call(php):
    worker = php.serve("<?php $_GET && posix_kill(getmypid(), SIGKILL); exit('fine');")
    assert worker.call("/?kill=1").text == "the script was ended by signal 9"
    assert worker.call().text == "fine"


def test_exit_in_a_handler_replies_and_loses_no_queued_request(php):
    worker = php.serve(handler("$out->write($_GET['n']); header('Location: /there'); die(' bye');"))
    ids = [worker.request(f"/?n={number}") for number in range(5)]
    replies = [worker.receive() for _ in ids]
    assert [(it.id, it.status, it.text) for it in replies] == [(it, 302, f"{it - 1} bye") for it in ids]


def test_fatal_error_fails_only_its_call(php):
    grow = "if ($_GET) { ini_set('memory_limit', '8M'); for ($all = [];; $all[] = str_repeat('x', 999)); }"
    worker = php.serve(handler(grow + "$out->write(getenv('MOTTO'));"), "a.php::handler")
    failed = worker.call("/?grow=1")
    assert failed.kind == Kind.FAILED
    assert failed.text.startswith("PHP Fatal error: Allowed memory size") and failed.text.endswith(
        "a.php on line 3"
    )
    assert worker.call().text == "a=b"


def test_superglobals_match_the_request(php):
    worker = php.serve(
        """<?php $r = $request; echo json_encode([
            'same' => [$_GET, $_POST, $_COOKIE]
                == [$r->getQueryParams(), $r->getParsedBody() ?? [], $r->getCookieParams()],
            'all' => $_REQUEST + $_COOKIE, 'server' => $_SERVER, 'uri' => (string) $r->getUri(),
            'body' => [file_get_contents('php://input'), $r->getBody()->getContents()],
            'motto' => [getenv('MOTTO'), $_ENV['MOTTO'], `printf %s \\$MOTTO`],
            'note' => getallheaders()['X-Note'] ?? 0]);"""
    )
    headers = {"host": "example.test:81", "cookie": "c=1%202; d=3", "x-note": "n", "proxy": "p"}
    headers["content-type"] = "application/x-www-form-urlencoded"
    seen = json.loads(worker.call("/a?q[]=1", method="POST", headers=headers.items(), body=b"f=x+y").text)
    server = seen.pop("server")
    assert seen == {
        "same": True,
        "all": {"q": ["1"], "f": "x y", "c": "1 2", "d": "3"},
        "uri": "http://example.test:81/a?q%5B%5D=1",
        "body": ["f=x+y"] * 2,
        "motto": ["a=b"] * 3,
        "note": "n",
    }
    expected = {"REQUEST_METHOD": "POST", "REQUEST_URI": "/a?q[]=1", "HTTP_X_NOTE": "n", "MOTTO": "a=b"}
    assert expected.items() <= server.items() and "HTTP_PROXY" not in server

    seen = json.loads(worker.call().text)
    assert (seen["all"], seen["body"], "HTTP_X_NOTE" in seen["server"]) == ([], ["", ""], False)


def test_uploaded_files(php):
    report = """$file = $c['request']->getUploadedFiles()['docs'][0]; $path = $_FILES['docs']['tmp_name'][0];
        $out->write(json_encode([$path, is_uploaded_file($path), $file->getClientFilename(),
            bin2hex((string) $file->getStream()), $_POST]));"""
    worker = php.serve(handler(report))
    form = (
        b'--b\r\nContent-Disposition: form-data; name="a[k]"\r\n\r\n1&2\r\n'
        b'--b\r\nContent-Disposition: form-data; filename="../x.bin"; name="docs[]"\r\n\r\n'
        b"\xff\r\n\r\n\r\n--b--\r\n"
    )
    details = {"method": "POST", "headers": [("content-type", 'multipart/form-data; boundary="b"')]}
    path, *seen = json.loads(worker.call(body=form, **details).text)
    assert seen == [True, "x.bin", "ff0d0a0d0a", {"a": {"k": "1&2"}}]
    assert worker.call(body=form[:-9], **details).status == 400
    assert not Path(path).exists()


def test_bad_host_is_refused_and_head_has_a_length(php):
    worker = php.serve(writing("right"))
    assert worker.call(headers=[("host", "a:port")]).status == 400
    reply = worker.call(method="HEAD")
    assert (reply.headers, reply.body, reply.more) == ([("content-length", "5")], b"", False)


def test_endless_reply_stops_when_the_caller_goes(php):
    endless = "new GuzzleHttp\\Psr7\\PumpStream(fn ($size) => str_repeat('x', $size))"
    worker = php.serve(
        handler(f"if ($_GET) return $c['response']->withBody({endless}); $out->write('next');")
    )
    first = worker.call("/?endless=1")
    assert first.more and set(worker.receive().body) == set(b"x")
    second = worker.request()
    worker.send(Frame(Kind.CANCEL, first.id))
    assert worker.receive() == Frame(Kind.DATA, first.id)
    reply = worker.receive()
    assert (reply.id, reply.text) == (second, "next")


def test_programs_inherit_only_the_standard_descriptors(php):
    worker = php.serve(handler("$out->write(`ls /proc/$$/fd; true`);".replace("$$", r"\$\$")))
    assert worker.call().text.split() == ["0", "1", "2"]


@pytest.mark.parametrize("warm", [True, False], ids=["pooled", "unpooled"])
def test_own_version_of_a_library_takes_the_place_of_the_workers(php, warm):
    """Its logger has the types of psr/log 3, and so cannot implement the interface of psr/log 1."""
    signature = "function info(string|\\Stringable $message, array $context = []): void"
    autoload = (
        "<?php spl_autoload_register(fn ($c) => @include __DIR__ . '/' . strtr($c, '\\\\', '.'), true, true);"
    )
    files = {
        "vendor/autoload.php": autoload,
        "vendor/psr/log/LICENSE": "",
        "vendor/monolog/monolog/LICENSE": "",
        "vendor/Psr.Log.LoggerInterface": "<?php namespace Psr\\Log;"
        f" interface LoggerInterface {{ {signature}; }}",
        "vendor/Monolog.Handler.StreamHandler": "<?php namespace Monolog\\Handler; class StreamHandler {}",
        "vendor/Monolog.Logger": "<?php namespace Monolog; use Psr\\Log\\LoggerInterface;"
        f" class Logger implements LoggerInterface {{ {signature} {{ echo 'own ', $message; }} }}",
        "src/a.php": handler("$c['logger']->info('logger'); $out->write(getenv('MOTTO'));"),
    }
    worker = php.serve(files, "src/a.php::handler", warm=warm)
    assert (worker.call().text, worker.log()) == ("a=b", "own logger")


def kubeless(php, body: str):
    code = f"<?php function run($event, $context) {{ {body} }}"
    return php.serve({"src/a.php": code}, "src/a.run", worker="php-kubeless")


def test_kubeless_event_and_context(php):
    worker = kubeless(
        php, "unset($event->extensions); return [get_debug_type($event->data), $event, $context];"
    )
    kind, event, context = json.loads(worker.call(headers=[JSON, ("event-id", "7")], body=b'{"a": 1}').text)
    assert kind == "stdClass"
    assert event == {
        "data": {"a": 1},
        "event-id": "7",
        "event-type": None,
        "event-time": None,
        "event-namespace": None,
    }
    assert context == {"function-name": "run", "timeout": "7", "runtime": "php7.4", "memory-limit": "0"}

    with_charset = [("content-type", "application/json; charset=utf-8")]
    assert json.loads(worker.call(headers=with_charset, body=b"{}").text)[0] == "string"
    assert json.loads(worker.call(headers=[JSON], body=b"{").text)[0] == "null"
    assert "the body is not JSON" in worker.log()


@pytest.mark.parametrize(
    ("body", "status", "text"),
    [
        ("return 12;", 200, "12"),
        ("echo 'aside';", 200, ""),
        ("$event->extensions->response->write('a'); return 'b';", 200, "ab"),
        (
            "return $event->extensions->response->withJson($event->extensions->request->getParams(), 201);",
            201,
            '{"q":"1","b":2}',
        ),
        ("return $event->extensions->response->withRedirect('/there');", 302, ""),
        ("http_response_code(403); die('no');", 403, "no"),
    ],
)
def test_kubeless_result(php, body, status, text):
    reply = kubeless(php, body).call("/?q=1", method="POST", headers=[JSON], body=b'{"b": 2}')
    assert (reply.status, reply.text) == (status, text)


def test_kubeless_health_and_metrics(php):
    worker = kubeless(php, "$_GET && throw new Exception('no');")
    assert [worker.call(path).kind for path in ("/", "/?fail=1")] == [Kind.RESPONSE, Kind.FAILED]
    assert worker.call("/healthz").text == "OK"
    assert {
        'function_calls_total{method="GET"} 2',
        'function_failures_total{method="GET"} 1',
        'function_duration_seconds_bucket{method="GET",le="+Inf"} 2',
    } <= set(worker.call("/metrics").text.splitlines())


def test_what_a_forked_script_prints_as_it_shuts_down_never_has_the_next_requests_id(php):
    late = "class Late { function __destruct() { usleep(50000); error_log('late'); } } $late = new Late();"
    worker = php.serve(f"<?php {late} error_log('called');")
    for request in ("r1", "r2"):
        worker.call(headers=[("x-fission-request-id", request)])
    first, destructed, second, *_ = worker.lines()
    assert (first, second) == (("r1", "called"), ("r2", "called"))
    assert destructed in [("r1", "late"), ("", "late")]
