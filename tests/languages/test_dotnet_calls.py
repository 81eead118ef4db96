"""What .NET functions can take and return, beyond the rows that all languages share."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import kubeless, manifests, web
from harness.paths import zipped
from harness.waiting import wait_until
from languages.dotnet import IMAGE, sdk_folder

pytestmark = [pytest.mark.family("dotnet"), pytest.mark.one_machine]

JSON = {"Content-Type": "application/json"}
MEMORY_LIMIT = 96 << 20

FISSION = """
    using System;
    using System.Collections.Generic;
    using System.Diagnostics;
    using System.Globalization;
    using System.Threading;
    using System.Threading.Tasks;
    using Fission.DotNet.Common;
    using Microsoft.AspNetCore.Mvc;
    using Microsoft.Extensions.DependencyInjection;

    public class HtmlResult { public string Content => "<p>"; }

    public class MyFunction
    {
        static readonly Barrier Crowd = new(8);

        public object Execute(FissionContext context) => context.Arguments["do"] switch
        {
            "null" => null,
            "text" => "plain",
            "page" => " <!doctype HTML>",
            "html" => new HtmlResult(),
            "object" => new { FirstName = "Zoë <z>", Bytes = new byte[] { 1 } },
            "task" => Nothing(),
            "value-task" => new ValueTask<int>(7),
            "sequence" => Count(),
            "mvc" => new NotFoundObjectResult(new { Missing = 1 }),
            "refuse" => Refuse(),
            "culture" => 1234.5.ToString("N1", new CultureInfo("de-DE")),
            "topic" => ((FissionMqContext)context).Topic,
            "meet" => Crowd.SignalAndWait(TimeSpan.FromSeconds(50)),
            "child" => Shell("echo $MOTTO; ls /proc/$$/fd"),
            "heap" => GC.GetGCMemoryInfo().TotalAvailableMemoryBytes,
            "churn" => Churn(),
            _ => context.Content.Length,
        };

        static async Task Nothing() => await Task.Yield();
        static async Task Refuse() { await Task.Yield(); throw new ArgumentException("no such order"); }
        static async IAsyncEnumerable<int> Count() { yield return 1; await Task.Yield(); yield return 2; }

        static string Shell(string script) => Process
            .Start(new ProcessStartInfo("sh", ["-c", script]) { RedirectStandardOutput = true })
            .StandardOutput.ReadToEnd();

        static int Churn()
        {
            var kept = new byte[16][];
            for (var at = 0; at < 400; at++) Array.Fill(kept[at % 16] = new byte[1 << 20], (byte)1);
            return kept.Length;
        }
    }

    namespace Shop
    {
        public class Tally { public int Calls; }
        public class Session : IDisposable { public void Dispose() => Console.WriteLine("session closed"); }

        public class Injected(Tally tally, Session session)
        {
            static void ConfigureServices(IServiceCollection services) =>
                services.AddSingleton<Tally>().AddScoped<Session>();

            static void SetCorsPolicy(ICorsPolicy policy)
            {
                policy.WithOrigin(["https://shop.example"]);
                policy.WithMethod(["GET", "PUT"]);
            }

            public int Execute(FissionHttpContext context) => session is null ? 0 : ++tally.Calls;
        }

        public class Twin { public void Execute(FissionContext context) { } }
    }

    namespace Other { public class Twin { public void Execute(FissionContext context) { } } }

    public class Unawaitable { public async void Execute(FissionContext context) => await Task.Yield(); }
    public class Demanding(int count) { public int Execute(FissionContext context) => count; }
    public class Mistyped { public string Execute(string text) => text; }

    public class Unstartable
    {
        static Unstartable() => throw new InvalidOperationException("no database");
        public void Execute(FissionContext context) { }
    }
"""

KUBELESS = """
    using System;
    using System.Threading.Tasks;
    using Kubeless.Functions;
    using Microsoft.AspNetCore.Http;

    namespace Deep.Down;

    public class Point { public int X = 1; }

    public class module
    {
        public object handler(Event call, Context context)
        {
            var request = (HttpRequest)call.Extensions.HttpRequest;
            return call.EventType switch
            {
                "context" => context,
                "data" => call.Data,
                "type" => call.Data.GetType().Name,
                "fields" => new Point(),
                "form" => request.Form["name"].ToString(),
                "write" => Write(request.HttpContext.Response),
                "split" => request.HttpContext.Response.Headers["X-Note"] = "a\\nSet-Cookie\\nb",
                _ => throw new TaskCanceledException(),
            };
        }

        static async Task Write(HttpResponse response)
        {
            response.Cookies.Append("a", "1");
            await response.WriteAsync("one ");
            await response.WriteAsync("two");
        }
    }
"""


def routed(name: str, entrypoint: str, **spec) -> list[dict]:
    return [
        manifests.function(name, "dotnet-calls", "dotnet-calls", entrypoint, **spec),
        manifests.trigger(name, methods=["GET", "HEAD", "POST", "OPTIONS"]),
    ]


@pytest.fixture(scope="module")
def url(hearth):
    """Of MyFunction, in a Package that has no project."""
    package = manifests.package("dotnet-calls", "dotnet-calls", {"Functions.cs": FISSION})
    package["spec"]["source"] = package["spec"].pop("deployment")
    spec = {
        "env": manifests.variables(MOTTO="inherited"),
        "resources": {"limits": {"memory": str(MEMORY_LIMIT)}},
        "concurrency": 1,
        "requestsPerPod": 8,
    }
    builder = {"image": IMAGE.replace("-env", "-builder")}
    objects = [
        manifests.image_environment("dotnet-calls", IMAGE, builder=builder, poolsize=1),
        package,
        *routed("dotnet-calls", "", **spec),
        *routed("dotnet-injected", "Shop.Injected"),
    ]
    hearth.apply(*objects)
    yield f"{hearth.gateway}/dotnet-calls"
    hearth.remove(*reversed(objects))


@pytest.mark.parametrize(
    ("action", "status", "media_type", "body"),
    [
        ("null", 204, None, ""),
        ("task", 204, None, ""),
        ("text", 200, "text/plain", "plain"),
        ("page", 200, "text/html", " <!doctype HTML>"),
        ("html", 200, "text/html", "<p>"),
        ("object", 200, "application/json", '{"firstName":"Zoë <z>","bytes":"AQ=="}'),
        ("value-task", 200, "application/json", "7"),
        ("sequence", 200, "application/json", "[1,2]"),
        ("mvc", 404, "application/json", '{"missing":1}'),
        ("refuse", 400, "text/plain", "no such order"),
        ("culture", 200, "text/plain", "1.234,5"),
    ],
)
def test_a_result_is_written_as_a_controller_would(url, action, status, media_type, body):
    reply = web.request(f"{url}?do={action}")
    assert (reply.status, reply.text) == (status, body)
    assert reply.headers.get("Content-Type") == (media_type and f"{media_type}; charset=utf-8")


@pytest.mark.parametrize(
    ("accept", "body"),
    [
        ("application/json", '"plain"'),
        ("application/json, */*", "plain"),
        ("application/json;q=0.5, text/plain", "plain"),
    ],
)
def test_a_string_is_json_only_for_a_caller_that_insists(url, accept, body):
    assert web.get(f"{url}?do=text", headers={"Accept": accept}).text == body


def test_head_has_the_length_of_the_body(url):
    assert web.get(f"{url}?do=text", method="HEAD").headers["Content-Length"] == "5"


def test_a_message_has_a_context_of_its_own(url):
    assert web.get(f"{url}?do=topic", headers={"Topic": "orders"}).text == "orders"


def test_handlers_that_block_run_side_by_side_in_one_instance(url):
    with ThreadPoolExecutor(8) as callers:
        assert list(callers.map(lambda _: web.get(f"{url}?do=meet").json(), range(8))) == [True] * 8


def test_a_child_has_the_variables_and_not_the_workers_descriptors(url):
    assert web.get(f"{url}?do=child").text.split() == ["inherited", "0", "1", "2"]


def test_the_collector_keeps_within_a_limit_that_came_after_the_process_started(url):
    assert web.get(f"{url}?do=heap").json() == MEMORY_LIMIT * 3 // 4
    assert web.get(f"{url}?do=churn").json() == 16


def test_a_body_may_be_as_large_as_kestrel_allows(hearth, url):
    url = f"{hearth.gateway}/dotnet-injected"
    assert web.request(url, "POST", body=bytes(30_000_000)).status == 200
    refusal = web.request(url, "POST", body=bytes(30_000_001))
    assert (refusal.status, refusal.text) == (413, "the request's body is larger than 30000000 bytes\n")


def test_services_are_injected_and_each_call_has_a_scope(hearth, url):
    first, second = (web.get(f"{hearth.gateway}/dotnet-injected").json() for _ in range(2))
    assert second == first + 1
    wait_until(lambda: "session closed" in hearth.logs("dotnet-injected"))


def test_the_cors_policy_answers_options_and_marks_replies(hearth, url):
    url = f"{hearth.gateway}/dotnet-injected"
    preflight = web.get(url, method="OPTIONS")
    assert (preflight.text, preflight.headers["Access-Control-Allow-Methods"]) == ("", "GET, PUT")
    assert web.get(url).headers["Access-Control-Allow-Origin"] == "https://shop.example"


@pytest.mark.parametrize(
    ("entrypoint", "message"),
    [
        ("Twin", "several classes are named Twin; name one of "),
        ("Unawaitable", "Unawaitable.Execute is async void"),
        ("Demanding", "the class Demanding needs a public constructor with no parameters"),
        ("Mistyped", "the class Mistyped has no public method Execute(Fission.DotNet.Common.FissionContext"),
        ("Unstartable", "System.InvalidOperationException: no database (Functions.cs:"),
    ],
)
def test_a_class_that_cannot_serve_fails_apply(hearth, url, name, entrypoint, message):
    function = manifests.function(name, "dotnet-calls", "dotnet-calls", entrypoint)
    result = hearth.apply(function, check=False)
    hearth.remove(function)
    assert result.returncode == 1
    assert message in result.stderr


@pytest.fixture(scope="module")
def call(hearth, home):
    """Calls the same code as `dotnetcore3.1`, or as `dotnetcore2.1`. It has Json.NET, as a loose assembly."""
    json_net = (sdk_folder() / "Newtonsoft.Json.dll").read_bytes()
    code = kubeless.encoded(zipped({"module.cs": KUBELESS, "lib/Newtonsoft.Json.dll": json_net}))
    spec = {"handler": "module.handler", "function": code, "function_content_type": "base64+zip"}
    functions = [kubeless.function(f"dotnet-{it[0]}", f"dotnetcore{it}", "", **spec) for it in ("2.1", "3.1")]
    home.deploy(*functions)

    def call(action: str, body: bytes = b"", version: int = 3, headers: dict | None = None) -> web.Reply:
        return home.call(
            f"dotnet-{version}", "POST", body=body, headers={"event-type": action, **(headers or {})}
        )

    yield call
    hearth.remove(*functions)


def test_kubeless_context_has_the_functions_settings(call):
    assert call("context").json() == {
        "moduleName": "module",
        "functionName": "handler",
        "functionPort": "8080",
        "timeout": "180",
        "runtime": "dotnetcore3.1",
        "memoryLimit": "0",
    }


@pytest.mark.parametrize(("version", "parsed", "point"), [(2, "JObject", {"x": 1}), (3, "JsonElement", {})])
def test_kubeless_json_follows_the_library_of_the_version(call, version, parsed, point):
    assert call("type", b"{}", version, JSON).text == parsed
    assert call("type", b"", version, JSON).text == "String"
    assert call("data", b'{"It-s": ["alive"]}', version, JSON).json() == {"It-s": ["alive"]}
    assert call("data", b"{", version, JSON).status == 500
    assert call("fields", version=version).json() == point


def test_kubeless_handlers_can_use_the_whole_http_context(call):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert call("form", b"name=Zo%C3%AB", headers=form).text == "Zoë"
    written = call("write")
    assert (written.status, written.text, written.headers["Set-Cookie"]) == (200, "one two", "a=1; path=/")


def test_kubeless_refuses_a_header_with_a_line_break(call):
    reply = call("split")
    assert (reply.status, reply.headers.get("Set-Cookie")) == (500, None)


def test_kubeless_takes_a_cancellation_for_a_timeout_and_counts_it(call, home):
    assert call("cancel").status == 408
    metrics = web.get(f"{home.url('dotnet-3')}/metrics").text
    labels = 'handler="module",function="handler",runtime="dotnetcore3.1"'
    assert f'kubeless_calls_total{{status="408",{labels}}} 1\n' in metrics
    assert f'kubeless_function_duration_seconds_bucket{{{labels},le="+Inf"}} ' in metrics


def test_kubeless_answers_health_checks_and_preflights_itself(call, home):
    assert web.get(f"{home.url('dotnet-3')}/healthz").text == ""
    reply = home.call("dotnet-3", "OPTIONS", headers={"Access-Control-Request-Method": "PUT"})
    allowed = [reply.headers[f"Access-Control-Allow-{it}"] for it in ("Origin", "Methods")]
    assert (reply.status, allowed) == (204, ["*", "PUT"])


def test_kubeless_names_an_assembly_that_is_not_there(hearth, home, name):
    variables = kubeless.deployment(env=manifests.variables(ASSEMBLY_NAME="absent"))
    function = kubeless.function(
        name, "dotnetcore2.0", KUBELESS, handler="module.handler", deployment=variables
    )
    ready = home.outcome(function)
    hearth.remove(function)
    assert "there is no absent.dll, only project.dll" in ready["message"]
