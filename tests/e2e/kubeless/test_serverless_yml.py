"""`hearth apply` and `hearth check` of a serverless.yml, with no Serverless Framework."""

import json
import random
from pathlib import Path

import pytest
from harness import kubeless, wait_until, web
from harness.kubeless import Home
from harness.paths import Files, write_files, write_zip
from harness.server import COMMAND_TIMEOUT

PORTAL_WORKER = {
    "serverless.yml": """
        service: portal-worker
        provider:
          name: kubeless
          runtime: node14
          namespace: kubeless
          ingress: {class: traefik, hostname: 127.0.0.1, tls: false}
        plugins: [serverless-kubeless, serverless-kubeless-offline, serverless-webpack]
        functions:
          hello:
            handler: handler.healthcheck
            events:
              - http: {path: /healthcheck}
    """,
    "handler.ts": """
        export async function healthcheck(): Promise<string> {
          return "OK";
        }
    """,
}
GREETING = {"main.py": kubeless.returning("python", "os.environ.get('GREETING', 'hello')")}


def service(folder: Path, functions: dict, files: Files = GREETING, **keys: dict) -> Path:
    """JSON is YAML. Each function has the handler `main.handle`, unless it names another."""
    provider = {"name": "kubeless", "runtime": "python3.8"} | keys.pop("provider", {})
    functions = {name: {"handler": "main.handle"} | own for name, own in functions.items()}
    text = json.dumps({"service": "shop", "provider": provider, "functions": functions} | keys, indent=1)
    return write_files(folder, {"serverless.yml": text, **files})


def apply(home: Home, folder: Path, *flags: str, check: bool = True):
    return home.server.run("apply", "-n", home.name, folder, *flags, check=check)


def routes(*events: str | dict) -> dict:
    return {"events": [{"http": event} for event in events]}


@pytest.mark.both_backends
def test_a_typescript_service_with_an_alias_an_address_and_plugins_answers(server, tmp_path):
    try:
        applied = server.run("apply", write_files(tmp_path, PORTAL_WORKER))
        assert applied.stdout.endswith("/healthcheck\n")
        assert web.get(f"{server.gateway}/healthcheck").text == "OK"
        assert server.function("hello", "kubeless")["language"] == "node"
        for plugin in ("serverless-kubeless-offline", "serverless-webpack"):
            assert f"does not run the plugin {plugin};" in applied.stderr
    finally:
        server.run("delete", "-n", "kubeless", "hello", check=False)


def test_up_takes_a_service_and_applying_it_again_changes_nothing(make_server, tmp_path):
    folder = service(tmp_path, {"f": routes("f")}, GREETING | {"package.json": "{}", "notes.yaml": "a: b"})
    server = make_server(folder)
    wait_until(lambda: server.stdout().endswith("\n") or "error" in server.stderr(), COMMAND_TIMEOUT)
    assert web.get(server.stdout().strip()).text == "hello"
    (folder / "main.py").touch()
    again = server.run("apply", folder / "serverless.yml")
    assert "Function f unchanged\nHTTPTrigger f unchanged\n" in again.stderr


def test_variables_come_from_flags_and_files(home, tmp_path):
    greeting = "${self:custom.words.${sls:stage}}, ${opt:who} ${env:NEVER_SET, 'and all'}"
    folder = service(
        tmp_path,
        {"f": {"environment": {"GREETING": greeting}}},
        GREETING | {"words.yml": "dev: Hi\nprod: Good day"},
        custom={"words": "${file(words.yml)}"},
    )
    assert "pass --opt who=VALUE" in apply(home, folder, check=False).stderr
    applied = apply(home, folder, "--stage", "prod", "--opt", "who=Ada", "--opt", "idle=1")
    assert home.call("f").text == "Good day, Ada and all"
    assert "--opt idle has no effect" in applied.stderr


def test_every_http_event_takes_effect_with_its_host_and_methods(home, name, tmp_path):
    host = f"{name}.example"
    events = routes("GET a", {"path": "/a", "method": "post"}, {"path": "b"})
    applied = apply(home, service(tmp_path, {"f": events}, provider={"ingress": {"hostname": host}}))
    base = home.server.gateway
    assert applied.stdout.split() == [base.replace("127.0.0.1", host) + path for path in ("/a", "/b")]
    asked = [("GET", "/a"), ("POST", "/a"), ("DELETE", "/b"), ("DELETE", "/a")]
    statuses = [web.request(base + path, method, headers={"Host": host}).status for method, path in asked]
    assert statuses == [200, 200, 200, 405]


def test_what_leaves_the_file_is_closed(home, name, tmp_path):
    before = routes(f"{name}/a", f"{name}/b")
    before["events"] += [{"schedule": "@hourly"}, {"trigger": "news"}]
    brokerless = apply(home, service(tmp_path, {"f": before, "old": routes(f"{name}/c")}), check=False)
    assert brokerless.returncode == 1 and brokerless.stderr.count("is not ready") == 1
    assert f"KafkaTrigger {home.name}/f-news is not ready" in brokerless.stderr
    home.deploy(kubeless.http_trigger("by-hand", "f", path=f"{name}/d"))

    folder = service(tmp_path, {"f": routes(f"{name}/b"), "new": routes(f"{name}/c")})
    assert "old has left the service shop" in apply(home, folder).stderr
    assert home.names("HTTPTrigger") == ["by-hand", "f", "new"]
    assert home.names("CronJobTrigger") + home.names("KafkaTrigger") == []
    statuses = [web.request(f"{home.server.gateway}/{name}/{path}").status for path in "abcd"]
    assert statuses == [404, 200, 200, 200]
    apply(home, folder, "--prune")
    assert home.names("Function") == ["f", "new"]


def test_taking_over_another_service_s_function_is_said(home, tmp_path):
    assert "replaces" not in apply(home, service(tmp_path, {"f": {}})).stderr
    assert (
        "replaces that of the service shop" in apply(home, service(tmp_path, {"f": {}}, service="bar")).stderr
    )


def test_an_install_script_may_make_the_handler(home, tmp_path):
    files = {
        "package.json": json.dumps({"scripts": {"postinstall": "cp main.txt main.js"}}),
        "main.txt": kubeless.returning("node", "'made'"),
    }
    apply(home, service(tmp_path, {"f": {"runtime": "nodejs14"}}, files))
    assert home.call("f").text == "made"


def test_routes_may_change_places(home, name, tmp_path):
    for paths in ("ab", "ba"):
        applied = apply(home, service(tmp_path, {"f": routes(*(f"{name}/{path}" for path in paths))}))
        assert [web.get(url).text for url in applied.stdout.split()] == ["hello", "hello"]


@pytest.mark.both_backends
def test_a_large_service_with_a_handler_in_a_subfolder_runs(home, tmp_path):
    files = {
        "src/api/user.py": kubeless.returning("python", "' '.join(sorted(os.listdir('/kubeless')))"),
        "weights.bin": random.Random(1).randbytes(5 << 20),
        ".env": "PASSWORD=secret",
    }
    applied = apply(home, service(tmp_path, {"f": {"handler": "src/api/user.handle"}}, files))
    assert ".env is left out" in applied.stderr
    assert home.get("Function", "f")["spec"]["function-content-type"] == "url+zip"
    assert set(home.call("f").text.split()) - {"requirements.txt"} == {"src", "weights.bin"}


def test_a_zip_is_used_as_it_is_unless_it_is_too_large(home, tmp_path):
    folder = service(tmp_path, {"f": {}}, {}, package={"artifact": "built.zip"})
    with (folder / "built.zip").open("wb") as sparse:
        sparse.truncate(600 << 20)
    refusal = apply(home, folder, check=False).stderr
    assert all(part in refusal for part in ("package.artifact", "512 MiB", "600.0 MiB"))
    built = write_zip(folder / "built.zip", GREETING).read_bytes()
    apply(home, folder)
    assert home.get("Function", "f")["spec"]["checksum"] == kubeless.checksum(built)


def test_absent_code_is_a_warning_for_check_and_stops_apply(home, tmp_path):
    folder = service(tmp_path, {"f": {}}, {})
    file = (folder / "serverless.yml").rename(folder / "shop.json")
    [finding] = json.loads(home.server.run("check", file, "-o", "json").stdout)["findings"]
    assert (finding["line"], finding["field"], finding["stopsApply"]) == (9, "functions.f.handler", True)
    assert "has no main.py" in apply(home, file, check=False).stderr
    assert home.names("Function") == []


def test_deploy_says_that_it_does_not_read_the_file(home, tmp_path):
    deployed = home.server.run("deploy", "-n", home.name, service(tmp_path, {"f": {}}, {}), check=False)
    assert "serverless.yml; `hearth apply` does" in deployed.stderr


def test_another_provider_s_file_is_refused_for_that_alone(server, tmp_path):
    folder = service(tmp_path, {"f": {"role": "${aws:accountId}"}}, provider={"name": "aws"})
    [finding] = json.loads(server.run("check", folder, "-o", "json", check=False).stdout)["findings"]
    assert (finding["severity"], finding["field"]) == ("error", "provider.name")


def findings(server, folder: Path) -> list[dict]:
    return json.loads(server.run("check", folder, "-o", "json", check=False).stdout)["findings"]


PASSWORD = {"basicAuthSecretName": "staff"}
LOGIN = {"nginx.ingress.kubernetes.io/auth-url": "https://login.example"}


@pytest.mark.parametrize(
    ("keys", "field"),
    [
        ({"provider": {"ingres": PASSWORD}}, "provider.ingres"),
        ({"provider": {"ingres": PASSWORD, "ingress": {"cors": True}}}, "provider.ingres"),
        ({"ingress": PASSWORD}, "ingress"),
        ({"gateway": [{"login": {"basic-auth-secrt": "staff"}}]}, "gateway"),
        ({"provider": {"ingress": {"annotations": LOGIN}}}, "provider.ingress.annotations"),
    ],
)
def test_an_unknown_key_that_holds_a_restriction_is_an_error(server, tmp_path, keys, field):
    [finding] = findings(server, service(tmp_path, {"f": routes("f")}, **keys))
    assert (finding["severity"], finding["field"]) == ("error", field)


def test_a_slip_that_would_delete_something_applies_nothing(home, name, tmp_path):
    functions = {"f": routes({"path": name, "method": "get"})}
    file = service(tmp_path, functions) / "serverless.yml"
    apply(home, tmp_path)
    text = file.read_text()
    for key, slip in {
        "functions": "function",
        "events": "evnts",
        "handler": "hander",
        "method": "methods",
    }.items():
        file.write_text(text.replace(f'"{key}"', f'"{slip}"'))
        applied = apply(home, tmp_path, "--prune", check=False)
        assert applied.returncode == 1 and f"did you mean {key}?" in applied.stderr
    misplaced = service(tmp_path, {}, provider={"functions": functions})
    assert "belongs at the top" in apply(home, misplaced, "--prune", check=False).stderr
    assert web.get(f"{home.server.gateway}/{name}").text == "hello"


def test_a_route_that_loses_its_password_is_named(home, name, tmp_path):
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "staff"},
        "stringData": {"auth": "ada:{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g="},
    }
    write_files(tmp_path, {"secret.json": json.dumps(secret)})
    guarded = service(tmp_path / "shop", {"f": routes(name)}, provider={"ingress": PASSWORD})
    for _ in range(2):
        assert "open to all" not in apply(home, guarded, tmp_path / "secret.json").stderr
    assert "/f loses its password" in apply(home, service(guarded, {"f": routes(name)})).stderr


@pytest.mark.parametrize(
    ("event", "provider", "warning"),
    [
        ("/d/:id", {}, "write a parameter as {name}"),
        ("v2/orders/{id}", {}, "provider.ingress.class"),
        ("v2/{id}/*", {"ingress": {"class": "traefik"}}, "not as a pattern"),
        ("v2/{id:[0-9]*}/a:b", {"ingress": {"class": "traefik"}}, None),
        ("PUT /a", {}, "PUT will get 405"),
        ("PUT /a", {"runtime": "nodejs14"}, None),
        ({"path": "a", "method": ["post", "options"], "cors": True}, {}, None),
    ],
)
def test_a_route_that_cannot_work_as_written_gets_a_warning(server, tmp_path, event, provider, warning):
    found = findings(
        server, service(tmp_path, {"f": routes(event)}, GREETING | {"main.js": ""}, provider=provider)
    )
    assert [(it["severity"], warning in it["message"]) for it in found] == [("warning", True)] * bool(warning)


def test_a_bad_name_gets_one_error_with_a_good_name(server, tmp_path):
    [finding] = findings(server, service(tmp_path, {"getUser": routes("user")}))
    assert finding["severity"] == "error" and finding["message"].endswith("such as get-user")


def test_a_package_json_that_is_not_json_is_an_error(server, tmp_path):
    files = {"main.js": "", "package.json": '{"dependencies": {},}'}
    [finding] = findings(server, service(tmp_path, {"f": {"runtime": "nodejs14"}}, files))
    assert finding["severity"] == "error" and "package.json is not valid JSON" in finding["message"]
