"""What is particular to Ruby's two conventions."""

import json
import subprocess

import pytest
from languages.scripted import Scripted, cancel_stream, post, read_stream
from workers.frames import Kind

pytestmark = pytest.mark.family("ruby")

FISSION = r"""
    def handler(context)
      request = context.request
      case request.path
      when "/request"
        { rack: request.is_a?(Rack::Request), params: request.params, path: request.path_parameters,
          headers: request.headers, cookies: request.cookies, body: request.body.read }.to_json
      when "/upload" then request.params["file"][:tempfile].read
      when "/headers" then ["201", { "A" => "1\n2", b: %w[3 4], c: 5, "rack.own" => "x", d: "" }, []]
      when "/split" then [200, { "a" => "1\rb: 2" }, []]
      when "/response" then Rack::Response.new(["é", "\xFF".b], 202)
      when "/nil" then nil
      when "/pair" then [200, "body"]
      when "/each" then [200, {}, Rack::BodyProxy.new(%w[a b].each) { puts "closed" }]
      when "/call" then [200, {}, ->(stream) { stream << "a" << "b" }]
      when "/endless" then [200, {}, Rack::BodyProxy.new(["x"].cycle) { puts "stopped" }]
      when "/early" then [200, {}, Enumerator.new { raise "before the first chunk" }]
      when "/deep" then recurse
      when "/child" then `ls /proc/self/fd/4 2>&1; readlink /proc/self/fd/3; echo $NOTE`
      when "/fork" then (pid = fork) ? Process.wait2(pid).last.success?.to_s : "the fork"
      end
    end

    def recurse = recurse
    # At the top level these hide Kernel's, from every object.
    %i[send format load open exit].each { |name| Object.define_method(name) { |*| raise "hidden" } }
"""

KUBELESS = r"""
    PREFIX = "helped"
    def helper = PREFIX

    def handle(event, context)
      request = event[:extensions][:request]
      return eval(request.params["result"]) if request.params["result"]

      { event: event.except(:extensions), context:, request: request.class, body: request.body.read }.to_json
    end
"""


@pytest.fixture
def fission(tmp_path):
    with Scripted("ruby", tmp_path) as own:
        yield own


@pytest.fixture
def kubeless(tmp_path):
    with Scripted("ruby-kubeless", tmp_path) as own:
        yield own


@pytest.fixture(scope="module")
def function(tmp_path_factory):
    with Scripted("ruby", tmp_path_factory.mktemp("ruby")) as own:
        yield own.run(own.write({"main.rb": FISSION}), NOTE="né")


@pytest.fixture(scope="module")
def handler(tmp_path_factory):
    with Scripted("ruby-kubeless", tmp_path_factory.mktemp("ruby")) as own:
        variables = {"FUNC_TIMEOUT": "7", "FUNC_RUNTIME": "ruby2.6", "FUNC_MEMORY_LIMIT": "64Mi"}
        yield own.run(own.write({"src/api.rb": KUBELESS, "other": ""}), "src/api.handle", **variables)


def evaluate(handler, result: str):
    return handler.call("/?result=" + "".join(f"%{byte:02x}" for byte in result.encode()))


def test_the_request_is_racks_with_fissions_headers_and_parameters(function):
    headers = [
        ("x-fission-params-user_id", "é".encode().decode("latin-1")),
        ("x-user", "vouched"),
        ("x_user", "claimed"),
        ("cookie", "a=1"),
        ("cookie", "b=2"),
        ("content-type", "application/x-www-form-urlencoded"),
    ]
    seen = json.loads(function.call("/request?q[]=1", method="POST", headers=headers, body=b"f=2").body)
    assert seen == {
        "rack": True,
        "params": {"q": ["1"], "f": "2", "user_id": "é"},
        "path": {"user_id": "é"},
        "headers": {"Cookie": "a=1; b=2", "X-Fission-Params-User-Id": "é", "X-User": "vouched"},
        "cookies": {"a": "1", "b": "2"},
        "body": "f=2",
    }


def test_an_upload_is_parsed(function):
    body = b'--x\r\ncontent-disposition: form-data; name="file"; filename="a"\r\n\r\n\xff\x00\r\n--x--\r\n'
    assert post(function, "/upload", "multipart/form-data; boundary=x", body).body == b"\xff\x00"


def test_headers_may_be_written_for_rack_2_or_3(function):
    reply = function.call("/headers")
    values = [("a", "1"), ("a", "2"), ("b", "3"), ("b", "4"), ("c", "5"), ("d", "")]
    assert (reply.status, reply.headers) == (201, [*values, ("content-length", "0")])


@pytest.mark.parametrize(
    ("path", "status", "body"), [("/response", 202, b"\xc3\xa9\xff"), ("/nil", 200, b"")]
)
def test_other_results(function, path, status, body):
    reply = function.call(path)
    assert (reply.status, b"".join(read_stream(function, reply))) == (status, body)


def test_head_gets_the_length_and_no_body(function):
    reply = function.call("/response", method="HEAD")
    assert (dict(reply.headers)["content-length"], reply.body, reply.more) == ("3", b"", False)


@pytest.mark.parametrize(
    ("path", "summary"),
    [
        ("/split", 'ArgumentError: the response\'s header "a" has a line break (main.rb, line 1)'),
        ("/pair", "TypeError: an Array result must be [status, headers, body], and this one has 2 elements"),
        ("/early", "RuntimeError: before the first chunk (main.rb, line 16)"),
        ("/deep", "SystemStackError: stack level too deep (main.rb, line 23)"),
    ],
)
def test_a_failure_names_its_place(function, path, summary):
    reply = function.call(path)
    assert reply.kind == Kind.FAILED
    assert reply.text.startswith(summary)
    assert "workers/ruby" not in reply.text


@pytest.mark.parametrize("path", ["/each", "/call"])
def test_a_body_is_streamed(function, path):
    assert read_stream(function, function.call(path)) == [b"a", b"b"]


def test_a_body_is_closed_and_stops_when_the_caller_goes(function):
    read_stream(function, function.call("/each"))
    assert cancel_stream(function, function.call("/endless")).kind == Kind.DATA
    function.wait_for_log("closed\n")
    function.wait_for_log("stopped\n")


def test_children_get_the_variables_and_not_the_protocol(function):
    text = function.call("/child").text
    assert "No such file" in text
    assert "socket" not in text
    assert text.endswith("né\n")
    assert function.call("/fork").text == "true"


@pytest.mark.parametrize("wrapper", ["", "project/"])
def test_every_file_outside_vendor_runs_once(fission, wrapper):
    files = {
        "a.rb": "require_relative 'lib/b'; def answer = $runs.inspect",
        "lib/b.rb": "($runs ||= []) << :b",
        "vendors.rb": "$runs << :vendors; require 'b'",
        "vendor/c.rb": "raise",
    }
    worker = fission.run(fission.write({wrapper + name: text for name, text in files.items()}), "answer")
    assert worker.call().text == "[:b, :vendors]"


def test_tests_run_only_if_the_handler_is_nowhere_else(fission):
    files = {"a.rb": "def handler = 'own'", "spec/a_spec.rb": "require 'absent'", "test/a.rb": "raise"}
    assert fission.run(fission.write(files)).call().text == "own"
    assert fission.run(fission.write({"a.rb": "", "test/a.rb": "def handler = 1"})).call().text == "1"


def test_a_missing_gem_has_its_place_and_a_remedy(fission):
    said = fission.load(fission.start(warm=False), fission.write({"a.rb": "require 'absent'"})).text
    assert "\n  from a.rb:1:" in said
    assert said.endswith("list it in a Gemfile beside the code.")


def test_a_nameless_file_loads_and_at_exit_runs_on_sigterm(fission):
    code = fission.write({"user": "at_exit { puts 'bye' }; def handler(name = 'world') = name"})
    worker = fission.run(code / "user")
    assert worker.call().text == "world"
    worker.process.terminate()
    assert (worker.exit_status(), worker.log()) == (0, "bye\n")


@pytest.mark.parametrize(
    ("source", "entrypoint", "message"),
    [
        ("1\nx = = 1", "", "SyntaxError: main.rb:2: syntax error"),
        ("1\nrequire 'absent'", "", "LoadError: cannot load such file -- absent (main.rb, line 2)"),
        ("exit 3", "", "SystemExit: exit (main.rb, line 1)"),
        ("", "require", 'the code defines no top-level method "require"; write `def'),
        ("def b = 1; def a = 1", "c", 'the code defines no top-level method "c"; it has a, b'),
        ("def handler(event, context) = 1", "", "handler must take no argument, or one: the context"),
    ],
)
def test_fission_code_that_does_not_load(fission, source, entrypoint, message):
    assert fission.refusal({"main.rb": source}, entrypoint).startswith(message)


def test_the_event_and_the_context(handler):
    headers = [("content-type", "application/json"), ("event-id", "7"), ("event-namespace", "cli")]
    assert json.loads(handler.call("/any", method="PUT", headers=headers, body=b'{"a":1}').body) == {
        "event": {
            "data": {"a": 1},
            "event-id": "7",
            "event-type": None,
            "event-time": None,
            "event-namespace": "cli",
        },
        "context": {"function-name": "handle", "timeout": "7", "runtime": "ruby2.6", "memory-limit": "64Mi"},
        "request": "Sinatra::Request",
        "body": '{"a":1}',
    }


def test_only_exactly_json_is_parsed(handler):
    assert (
        json.loads(post(handler, "/", "application/json; charset=utf-8", b"[1]").body)["event"]["data"]
        == "[1]"
    )
    assert json.loads(post(handler, "/", "application/json", b"").body)["event"]["data"] == ""
    assert post(handler, "/", "application/json", b"{").text.startswith("JSON::ParserError")


@pytest.mark.parametrize(
    ("result", "status", "content_type", "body"),
    [
        ("helper", 200, "text/html;charset=utf-8", b"helped"),
        ("defined?(Handler).inspect", 200, "text/html;charset=utf-8", b"nil"),
        ("nil", 200, "text/html;charset=utf-8", b""),
        (":other", 200, "text/html;charset=utf-8", b""),
        ("%w[a b]", 200, "text/html;charset=utf-8", b"ab"),
        ("%w[a b].each", 200, "text/html;charset=utf-8", b"ab"),
        ("204", 204, None, b""),
        ("[201, { 'Content-Type' => 'a/b' }, ['c']]", 201, "a/b", b"c"),
        ("throw :halt, [403, 'no']", 403, "text/html;charset=utf-8", b"no"),
        ("raise Sinatra::NotFound, '<a>'", 404, "text/html;charset=utf-8", b"&lt;a&gt;"),
    ],
)
def test_results_follow_sinatras_rules(handler, result, status, content_type, body):
    reply = evaluate(handler, result)
    found = (reply.status, dict(reply.headers).get("content-type"), b"".join(read_stream(handler, reply)))
    assert found == (status, content_type, body)


@pytest.mark.parametrize(("result", "message"), [("{ a: 1 }", "JSON.generate"), ("42", "42 is not a final")])
def test_a_result_that_is_no_response_fails(handler, result, message):
    reply = evaluate(handler, result)
    assert reply.kind == Kind.FAILED
    assert message in reply.text
    assert "(src/api.rb, line 4)" in reply.text


def test_health_and_metrics(kubeless):
    worker = kubeless.run(
        kubeless.write({"a.rb": "def b(event, _) = event[:data].empty? ? 'ok' : raise"}), "a.b"
    )
    for body in (b"", b"", b"fail"):
        post(worker, "/", "text/plain", body)
    assert worker.call("/healthz").text == "OK"
    assert {
        'function_calls_total{method="POST"} 3',
        'function_failures_total{method="POST"} 1',
        'function_duration_seconds_bucket{method="POST",le="+Inf"} 3',
    } <= set(worker.call("/metrics").text.splitlines())


@pytest.mark.parametrize(
    ("entrypoint", "message"),
    [
        ("main", 'the handler "main" must have the form module.method'),
        ("../main.one", "the handler's module ../main is outside the code"),
        ("absent.one", "the code has no file absent.rb"),
        ("main.name", 'main.rb defines no top-level method "name"'),
        ("main.one", "main.one must take two arguments, (event, context)"),
    ],
)
def test_a_handler_that_does_not_load(kubeless, entrypoint, message):
    assert kubeless.refusal({"main.rb": "def one(event) = 1"}, entrypoint) == message


def test_a_ruby_without_sinatra_uses_the_installed_copy(kubeless, tmp_path):
    # Otherwise the installer would download it.
    subprocess.run(["ruby", "-e", "gem 'sinatra'"], check=True)
    kubeless.install()
    (hiding := tmp_path / "hide_gems.rb").write_text("require 'base64'; Gem::Specification.dirs = []")
    worker = kubeless.start(RUBYOPT=f"-r{hiding}")
    source = "def b(event, _) = event[:extensions][:request].method(:accept).source_location.first"
    assert kubeless.load(worker, kubeless.write({"a.rb": source}), "a.b").kind == Kind.LOADED
    assert worker.call().text == str(kubeless.libraries / "lib/sinatra/base.rb")


def test_every_way_to_print_has_the_requests_id_except_in_a_thread_or_a_file(fission, tmp_path):
    source = f"""
        def handler
          p :inspected
          $stdout << "caf\\xE9".b << "\\n"
          warn "warned #{{$stdout.write('é', "\\n")}}"
          Thread.new {{ puts "in a thread" }}.join
          $stdout.reopen("{tmp_path}/file", "w").tap {{ puts "in a file" }}.flush
          "done"
        end
    """
    worker = fission.run(fission.write({"main.rb": source}))
    assert worker.call(headers=[("x-fission-request-id", "r1")]).text == "done"
    own = [("r1", line) for line in (":inspected", "caf\ufffd", "é", "warned 3")]
    assert worker.lines() == [*own, ("", "in a thread")]
    assert (tmp_path / "file").read_text() == "in a file\n"
