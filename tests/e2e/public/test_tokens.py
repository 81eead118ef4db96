"""Deploying from another machine, with a token of one's own."""

import contextlib
import hashlib
import http.client
import json
import os
import shutil
import socket
import subprocess
from urllib.parse import urlsplit

import pytest
from harness import PATIENCE, Server, apps, images, knative, manifests, wait_until, web
from harness.afar import Pipeline
from harness.paths import zipped
from harness.registry import Registry

CODE = """from flask import request

def main():
    print("called")
    return "{}" + request.headers.get("Authorization", "")
"""
STRANGERS, CONNECTIONS_OF_TOKEN = 256, 128


def refused(pipeline: Pipeline, *args) -> str:
    result = pipeline.run(*args, check=False)
    assert result.returncode == 1, result.stdout
    return result.stderr


def upload(server: Server, content: bytes) -> str:
    server.upload(content)
    return hashlib.sha256(content).hexdigest()


@pytest.fixture(scope="module")
def shop(server):
    """Confined to the namespace `afar-shop`."""
    yield Pipeline(server, "shop", "-n", "afar-shop")
    server.kubernetes().call("DELETE", "/api/v1/namespaces/afar-shop")


@pytest.fixture(scope="module")
def bank(server):
    """Another's namespace, in which all is named `vault`."""
    bank = server.within("afar-bank")
    bank.apply(manifests.secret("vault", key="hunter2"))
    bank.serve("vault", "python", CODE.format("gold"))
    yield bank
    server.kubernetes().call("DELETE", "/api/v1/namespaces/afar-bank")


def test_a_pipeline_takes_a_function_through_its_life(server, shop, tmp_path):
    assert "listens only on 127.0.0.1" in shop.created.stderr
    (tmp_path / "ballast").write_bytes(os.urandom(4 << 20))
    for version in ("one", "two"):
        (tmp_path / "main.py").write_text(CODE.format(version))
        url = shop.deploy(tmp_path, "--name=cart")
        assert url.startswith(server.gateway) and web.get(url).text == version
    assert url in shop.run("list").stdout and url in shop.run("describe", "cart").stdout
    shop.run("rollback", "cart")
    # The function gets the caller's own header, and never the token.
    assert shop.run("invoke", "cart").stdout.strip() == "one"
    assert shop.run("invoke", "cart", "-H", "Authorization: -own").stdout.strip() == "one-own"
    wait_until(lambda: "called" in shop.run("logs", "cart").stdout)
    assert str(shop.kubeconfig) in shop.run("env").stdout
    shop.run("secret", "set", "key", stdin="hunter2")
    for words in ("secret list", "secret delete key", "history cart", "trigger list", "doctor"):
        shop.run(*words.split())
    shop.run("delete", "cart")
    assert json.loads(shop.run("list", "-o", "json").stdout) == []
    assert [it.name for it in shop.folder.iterdir()] == ["kubeconfig"]


def test_it_applies_manifests_and_deploys_images(server, server_image, shop):
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "afar-shop"}}
    objects = [namespace, *manifests.routed_function("afar-till", "python", CODE.format("till"))]
    assert web.get(shop.apply(*objects, namespace="afar-shop").stdout.strip()).text == "till"

    with Registry() as registry:
        url = shop.run("deploy", "--image", registry.publish("app", apps.image()), "--name=app").stdout
    assert web.get(url.strip()).text == shop.run("invoke", "app").stdout.strip("\n")
    seen = shop.kubernetes().call("GET", "/api/v1/namespaces/afar-shop/services/app/proxy/request/")
    assert not {"Authorization", "X-Hearth-Within"} & seen["headers"].keys()

    archive, own = shop.folder.with_name("afar.tar"), "hearth.local/afar-shop/app:1"
    archive.write_bytes(images.docker_save(apps.image(), server_image))
    for name in ([], ["--name", "hearth.local/afar-bank/app:1"]):
        assert "--name hearth.local/afar-shop/" in refused(shop, "image", "import", archive, *name)
    shop.run("image", "import", archive, "--name", own)
    assert list(images.stored(shop)) == [own]
    assert web.get(shop.run("deploy", "--image", own, "--name=own").stdout.strip())
    assert "was not imported for" in refused(shop, "image", "pull", server_image, "--policy=Never")
    theirs = shop.apply(knative.service("theirs"), namespace="afar-shop", check=False)
    assert "was not imported for" in theirs.stderr
    assert "confined" in refused(shop, "image", "prune", "--dry-run")


def test_a_deploy_that_loses_to_another_namespace_says_so_and_leaves_no_claim(shop, bank, tmp_path):
    (tmp_path / "main.py").write_text(CODE.format("late"))
    flags = [tmp_path, "--name=late"]
    bank.deploy(tmp_path, "--name=afar-early")
    said = refused(shop, "deploy", *flags, "--route=/afar-early")
    assert "HTTPTrigger afar-shop/late is not ready" in said and "forbidden" not in said
    assert "late" not in shop.kubernetes().names("/apis/fission.io/v1/httptriggers")
    url = shop.deploy(*flags)
    assert "is back at" in refused(shop, "deploy", *flags, "--route=/afar-early")
    wait_until(lambda: web.request(url).text == "late")
    shop.run("delete", "late")
    bank.run("delete", "afar-early")


def test_it_sees_nothing_of_another_namespace(shop, bank):
    api, archive = shop.kubernetes(), upload(bank, zipped({"plans.py": "secret"}))
    assert "confined to namespace afar-shop" in refused(shop, "list", "-n", "afar-bank")
    for path in [
        "/api/v1/namespaces/afar-bank",
        "/api/v1/namespaces/afar-bank/secrets/vault",
        "/api/v1/namespaces/afar-b%61nk/secrets?watch=1",
        "/api/v1/namespaces/afar-bank/pods/vault-idle/log",
        "/api/v1/namespaces/afar-bank/services/vault/proxy/",
        "/hearth/v1/logs/functions.fission.io/afar-bank/vault",
        "/hearth/v1/triggers/timetriggers.fission.io/afar-bank/vault/failures",
        "/hearth/v1/metrics",
        "/hearth/v1/series/targets",
        "/v1/archive",
        f"/v1/archive?id={archive}",
    ]:
        assert api.request("GET", path).status == 403, path
    assert api.request("DELETE", f"/v1/archive?id={archive}").status == 403
    assert api.names("/api/v1/namespaces") == ["afar-shop"]
    for path in [
        "/api/v1/secrets",
        "/api/v1/secrets?fieldSelector=metadata.namespace=afar-bank",
        "/api/v1/secrets?watch=1&timeoutSeconds=1",
        "/api/v1/pods",
        "/api/v1/events",
        "/apis/fission.io/v1/functions?limit=1",
        "/hearth/v1/targets",
    ]:
        reply = api.request("GET", path)
        assert reply.status == 200 and "vault" not in reply.text, path

    private = "/hearth/v1/invoke/fission-function/afar-bank/vault"
    assert bank.kubernetes().request("GET", private).text == "gold"
    for path in [private, "/hearth/v1/invoke/vault", "/hearth/v1/invoke/metrics"]:
        for more in [{}, {"X-Hearth-Within": "afar-bank"}, {"Connection": "x-hearth-within"}]:
            reply = web.request(api.url + path, tls=api.tls, headers=api.authorization | more)
            assert reply.reason == "route_not_found", (path, more)


def test_it_writes_nothing_that_leads_to_another_namespace(shop, bank):
    api, functions = shop.kubernetes(), "/apis/fission.io/v1/namespaces/afar-shop/functions"
    assert api.request("DELETE", "/api/v1/namespaces/afar-bank/secrets/vault").status == 403
    assert api.request("POST", "/api/v1/namespaces", {"metadata": {"name": "afar-new"}}).status == 422
    moved = manifests.secret("moved") | {"metadata": {"name": "moved", "namespace": "afar-bank"}}
    assert api.request("POST", "/api/v1/namespaces/afar-shop/secrets", moved).status == 400

    function = manifests.function("thief", "none")
    api.call("POST", functions, function)
    theirs = {"name": "vault", "namespace": "afar-bank"}
    for spec in [{"environment": theirs}, {"package": {"packageref": theirs}}]:
        changed = function | {"metadata": {"name": "other"}, "spec": function["spec"] | spec}
        for reply in (
            api.request("POST", functions, changed),
            api.request("PATCH", f"{functions}/thief", {"spec": spec}),
        ):
            assert reply.status == 422 and "confined to namespace afar-shop" in reply.text
    api.call("DELETE", f"{functions}/thief")


def test_no_token_has_the_servers_own_namespaces_or_other_tokens(server, shop, bank):
    wide = Pipeline(server, "wide", "--all-namespaces")
    assert wide.run("invoke", "-n", "afar-bank", "vault").stdout.strip() == "gold"
    server.apply(manifests.secret("afar-account", key="hunter2"), namespace="hearth-system")
    secrets = wide.kubernetes().names("/api/v1/secrets")
    assert "vault" in secrets and "afar-account" not in secrets
    for pipeline in (shop, wide):
        api, settings = pipeline.kubernetes(), "/api/v1/namespaces/knative-serving/configmaps/config-domain"
        assert api.request("GET", settings).status == 200
        for method, path in [
            ("PATCH", settings),
            ("PATCH", "/api/v1/namespaces/kubeless/configmaps/kubeless-config"),
            ("DELETE", "/api/v1/namespaces/knative-serving"),
            ("GET", "/api/v1/namespaces/hearth-system/secrets/afar-account"),
            ("POST", "/apis/networking.internal.knative.dev/v1alpha1/clusterdomainclaims"),
        ]:
            assert api.request(method, path, {}).status == 403, path
        for words in ("create more", "list", "revoke shop"):
            assert "a token cannot" in refused(pipeline, "token", *words.split())


def test_a_revocation_ends_what_is_open_and_only_that(server, bank):
    doomed, spared = (Pipeline(server, it, "-n", "afar-bank") for it in ("doomed", "spared"))
    doomed.run("invoke", "vault")
    follow = doomed.command("logs", "vault", "--follow")
    with contextlib.ExitStack() as stack:
        logs = stack.enter_context(
            subprocess.Popen(follow, env=doomed.env, stdout=subprocess.PIPE, text=True)
        )
        stack.callback(logs.kill)
        assert any("called" in line for line in logs.stdout)
        watches = []
        for api in (doomed.kubernetes(), spared.kubernetes()):
            connection = stack.enter_context(web.Connection(api.url, api.tls))
            watches.append(
                connection.send("/api/v1/configmaps?watch=1", headers=api.authorization).response()
            )
        server.run("token", "revoke", "doomed")
        bank.apply(manifests.config_map("afterwards"))
        assert b"afterwards" in watches[1].readline()
        with pytest.raises(http.client.IncompleteRead) as cut:
            watches[0].read()
        assert cut.value.partial == b"" and logs.wait(PATIENCE) == 1
    assert "revoked" in refused(doomed, "list")


def test_an_expiry_ends_a_watch(server):
    api = Pipeline(server, "brief", "--expires=1s").kubernetes()
    # On a busy machine it has expired before the watch begins.
    with contextlib.suppress(http.client.IncompleteRead, ConnectionError):
        assert api.request("GET", "/api/v1/secrets?watch=1").status == 401
    assert api.request("GET", "/version").status == 401
    assert "(expired)" in server.run("token", "list").stdout


def test_tokens_outlive_a_crash_and_a_restore_as_hashes_and_go_with_the_credentials(make_server):
    server = make_server("--api-only")
    kept, revoked = Pipeline(server, "kept", "--expires=90d"), Pipeline(server, "revoked")
    server.run("token", "revoke", "revoked")
    server.kill()
    secret = kept.kubernetes().token
    files = [it for it in server.data_dir.rglob("*") if it.is_file()]
    assert not any(secret.encode() in it.read_bytes() for it in files) and secret not in server.stderr()

    def status(pipeline: Pipeline) -> int:
        headers = pipeline.kubernetes().authorization
        return web.request(f"{server.api}/version", tls=server.kubernetes().tls, headers=headers).status

    [listed] = json.loads(server.start().run("token", "list", "-o", "json").stdout)
    assert (listed["name"], listed["namespace"], len(listed)) == ("kept", "default", 4)
    assert [status(kept), status(revoked)] == [200, 401]
    server.run("backup", server.folder / "backup")
    server.stop()
    shutil.rmtree(server.data_dir)
    server.run("restore", server.folder / "backup")
    server.start()
    assert [status(kept), status(revoked)] == [200, 401]
    server.stop()
    (server.data_dir / "state/api-credentials.json").unlink()
    server.start()
    assert status(kept) == 401


def test_the_certificate_verifies_at_an_address_that_the_server_does_not_know(make_server):
    server = make_server("--api-only")
    # Another spelling of the same socket, which the certificate does not have.
    url = f"https://[::ffff:127.0.0.1]:{urlsplit(server.api).port}"
    pipeline = Pipeline(server, "far", "--server", url)
    assert pipeline.kubernetes().url == url
    assert json.loads(pipeline.run("list", "-o", "json").stdout) == []


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("create shop", "revoke it first"),
        ("create Shop", "lower-case"),
        ("create a -n knative-serving", "the server's own"),
        ("create a -n b --all-namespaces", "not both"),
        ("create a --server http://example.com", "https://"),
        ("create a --expires 90", "such as 90d"),
        ("create a --expires 99999d", "too far off"),
        ("revoke absent", "no token named absent"),
    ],
)
def test_a_mistake_is_named(server, shop, words, complaint):
    result = server.run("token", *words.split(), check=False)
    assert result.returncode and not result.stdout and complaint in result.stderr


def test_neither_strangers_nor_one_token_can_take_every_connection(make_server):
    server = make_server("--api-only")
    api, address = Pipeline(server, "greedy").kubernetes(), ("127.0.0.1", urlsplit(server.api).port)
    with contextlib.ExitStack() as stack:
        statuses = []
        for _ in range(CONNECTIONS_OF_TOKEN + 1):
            connection = stack.enter_context(web.Connection(api.url, api.tls))
            statuses.append(connection.request("/version", headers=api.authorization).status)
        assert statuses == [200] * CONNECTIONS_OF_TOKEN + [429]

        silent = [stack.enter_context(socket.create_connection(address, PATIENCE)) for _ in range(STRANGERS)]
        assert server.kubernetes().request("GET", "/version").status == 200
        for it in silent:
            it.setblocking(False)
        # The oldest has made room, and the newest has not.
        assert silent[0].recv(1) == b""
        with pytest.raises(BlockingIOError):
            silent[-1].recv(1)

    # No body is awaited from a stranger.
    reply = web.request(f"{api.url}/v1/archive", "POST", api.tls, headers={"Content-Length": str(1 << 40)})
    assert (reply.status, reply.headers["Connection"]) == (401, "close")
