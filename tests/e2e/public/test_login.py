"""Fission's /auth/login, and the server's own limit on bodies. The requests are those of Fission's CLI."""

import base64
import json
import time

import pytest
from e2e.public.mirrors import Mirrors, bearer, seen
from e2e.public.signer import with_secret
from harness import Server, apps, manifests, wait_until, web

FILES = {"username": "admin", "password": "open sesame", "jwtSigningKey": "s" * 32}
KEY = "k" * 32


def write(folder, files: dict[str, str]) -> str:
    for name, text in files.items():
        (folder / name).write_text(f"{text}\n")
    return f"--fission-login={folder}"


@pytest.fixture(scope="module")
def mirrors(hearth_binary, tmp_path_factory):
    flags = [write(tmp_path_factory.mktemp("login"), FILES), "--max-body=1Ki"]
    server = Server(hearth_binary, tmp_path_factory.mktemp("login-server"), flags)
    try:
        apps.load(server.start())
        yield Mirrors(server, "login")
    finally:
        server.stop()


def log_in(side: str, source: str = "127.0.0.1", **changes: str) -> web.Reply:
    form = {"username": FILES["username"], "password": FILES["password"]} | changes
    with web.Connection(side) as connection:
        connection.http.source_address = (source, 0)
        return connection.request("/auth/login", "POST", body=json.dumps(form).encode())


def test_a_token_from_either_side_opens_fissions_routes(mirrors, name):
    url = mirrors.route("fission", name, {})
    assert web.request(url).status == 401
    for side in mirrors.server.gateway, mirrors.server.internal:
        reply = log_in(side)
        assert (reply.status, reply.json()["tokentype"]) == (201, "Bearer")
        token = reply.json()["accesstoken"]
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        assert (claims["iss"], claims["exp"] - claims["nbf"]) == ("fission", 120)
        got = seen(web.request(url, headers=bearer(token)))
        assert (got["x-hearth-caller"], got["authorization"]) == ("admin", f"Bearer {token}")
    assert mirrors.server.run("invoke", "mirror-fission").stdout.strip() == "hello"


def test_any_current_token_with_the_signing_key_is_good_and_no_other(mirrors, name):
    url, key = mirrors.route("fission", name, {}), FILES["jwtSigningKey"]
    for token, expected in [
        (with_secret(key, aud=None), 200),
        (with_secret(key, aud=None, exp=int(time.time()) - 60), 401),
        (with_secret("x" * 32, aud=None), 401),
    ]:
        assert web.request(url, headers=bearer(token)).status == expected


def test_a_wrong_login_is_refused_and_many_make_that_address_wait(mirrors):
    gateway = mirrors.server.gateway
    for body in b"", b"[]", json.dumps({"username": "a" * 4096}).encode():
        assert web.request(f"{gateway}/auth/login", "POST", body=body).status == 400
    assert log_in(gateway, username="a" * 4000).status == 401
    assert {log_in(gateway, "127.0.0.2", password=f"guess {it}").status for it in range(30)} == {401}
    # A turn may come between the two.
    wait_until(
        lambda: [log_in(gateway, "127.0.0.2", **it).status for it in ({"password": ""}, {})] == [429, 429]
    )
    assert log_in(gateway).status == 201


def test_other_dialects_health_checks_and_routes_with_credentials_of_their_own_are_left_alone(mirrors, name):
    token = bearer(log_in(mirrors.server.gateway).json()["accesstoken"])
    url = mirrors.route("fission", name, {"auth-keys": name}, manifests.secret(name, a=KEY))
    assert [web.request(url, headers=it).status for it in (token, bearer(KEY))] == [401, 200]
    url = mirrors.route("knative", name, {})
    assert web.get(url.replace("/request/", "/auth/login"), method="POST").text == "hello"

    everything = manifests.trigger("everything", "mirror-fission", prefix="/")
    mirrors.server.apply(everything)
    paths = ["/any", "/router-healthz", "/readyz"]
    assert [web.request(mirrors.server.gateway + it).status for it in paths] == [401, 200, 200]
    mirrors.server.remove(everything)


def test_the_servers_limit_on_bodies_holds_for_public_requests_whatever_a_route_allows(mirrors, name):
    url = mirrors.route("knative", name, {"max-body": "1Mi"})
    assert [web.request(url, "POST", body=bytes(it)).status for it in (1024, 1025)] == [200, 413]
    assert mirrors.server.run("invoke", "mirror-knative", "--data", "a" * 1025).stdout.strip() == "hello"


@pytest.mark.parametrize(
    ("changes", "told"),
    [({"password": ""}, "password is missing or empty"), ({"jwtSigningKey": "short"}, "openssl rand")],
)
def test_the_server_does_not_start_without_a_sound_login(make_server, tmp_path, changes, told):
    server = make_server(write(tmp_path, FILES | changes), start=False)
    server.launch()
    assert server.wait() == 1 and told in server.stderr()
