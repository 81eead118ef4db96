"""Who gets through a route that has rules, how often, and with how much."""

import time

import pytest
from e2e.knative.proxied import over_http2
from e2e.knative.space import mapping
from e2e.public.mirrors import Mirrors, annotated, basic, bearer, htpasswd, seen
from e2e.public.signer import AUDIENCE, ISSUER, KINDS, Signer, unsigned, with_secret
from harness import apps, knative, manifests, wait_until, web
from harness.origin import Origin

KEY, OTHER_KEY = "k" * 32, "o" * 32
CLAIMS = {"jwt-issuer": ISSUER, "jwt-audience": AUDIENCE}
DIALECTS = ["fission", "kubeless", "knative"]


@pytest.fixture(scope="module")
def signer() -> Signer:
    return Signer()


@pytest.fixture(scope="module")
def mirrors(server, server_image, signer):
    with Mirrors(server, "access") as own:
        own.server.apply(
            manifests.secret("keys", pipeline=KEY, other=OTHER_KEY),
            manifests.secret("users", auth=htpasswd("ada", "secret")),
            manifests.secret("key-set", jwks=signer.key_set),
        )
        yield own


def status(url: str, headers: dict | None = None, **details) -> int:
    return web.request(url, headers=headers, **details).status


def caller(url: str, headers: dict) -> tuple[str, str, bool]:
    got = seen(web.request(url, headers=headers | {"X-Hearth-Caller": "root"}))
    return got["x-hearth-caller"], got["x-hearth-caller-scheme"], "authorization" in got


@pytest.mark.parametrize("dialect", DIALECTS)
def test_any_named_scheme_admits_and_the_workload_is_told_who_called(mirrors, signer, name, dialect):
    url = mirrors.route(
        dialect, name, {"auth-keys": "keys", "auth-basic": "users", "jwt-keys": "key-set"} | CLAIMS
    )
    assert caller(url, bearer(KEY)) == ("pipeline", "key", False)
    assert caller(url, basic("ada", "secret")) == ("ada", "basic", False)
    assert caller(url, bearer(signer.token(sub="zoë 1"))) == ("zo%C3%AB%201", "jwt", True)

    refused = web.request(url)
    assert (refused.status, refused.reason) == (401, "unauthorized")
    assert [it.split()[0] for it in refused.headers.get_all("WWW-Authenticate")] == ["Basic", "Bearer"]
    for wrong in (
        bearer(KEY[:-1]),
        bearer(KEY + "k"),
        bearer(""),
        basic("ada", "wrong"),
        basic("pipeline", KEY),
    ):
        assert status(url, wrong) == 401, wrong


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_route_is_closed_while_its_secret_is_missing_and_follows_it(mirrors, name, dialect):
    url = mirrors.route(dialect, name, {"auth-keys": name}, manifests.secret(name, a=KEY))
    assert status(url, bearer(KEY)) == 200
    mirrors.server.remove(manifests.secret(name))
    wait_until(lambda: status(url, bearer(KEY)) == 401)
    assert status(url) == 401
    mirrors.server.apply(manifests.secret(name, a=OTHER_KEY))
    wait_until(lambda: status(url, bearer(OTHER_KEY)) == 200)
    assert status(url, bearer(KEY)) in (401, 429)


def test_each_kind_of_public_key_verifies_as_pem(mirrors, name):
    signers = [Signer(algorithm) for algorithm in KINDS]
    secret = manifests.secret(name, **{it.algorithm: it.pem for it in signers})
    url = mirrors.route("fission", name, {"jwt-keys": name} | CLAIMS, secret)
    for it in signers:
        assert status(url, bearer(it.token())) == 200, it.algorithm
    assert status(url, bearer(with_secret(signers[0].pem))) == 401


def test_a_token_must_be_signed_current_and_meant_for_the_route(mirrors, signer, name):
    url, now = mirrors.route("fission", name, {"jwt-keys": "key-set"} | CLAIMS), int(time.time())
    signature = signer.token().rpartition(".")[2]
    for token, told in [
        (signer.token(exp=now - 60), "has expired"),
        (signer.token(exp=None), "lacks"),
        (signer.token(nbf=now + 600), "not valid yet"),
        (signer.token(iss="https://other.example"), "another issuer"),
        (signer.token(aud="other"), "another audience"),
        (Signer().token(), "not known"),
        (f"{unsigned({'alg': 'ES256', 'kid': signer.name}, sub='root')}.{signature}", "not known"),
        (f"{unsigned({'alg': 'none'})}.", "not known"),
        (with_secret(signer.pem), "not known"),
    ]:
        reply = web.request(url, headers=bearer(token))
        assert reply.status == 401 and told in reply.headers["WWW-Authenticate"], (
            told,
            reply.headers.items(),
        )


def test_a_token_that_was_admitted_goes_with_its_key(mirrors, signer, name):
    url = mirrors.route(
        "fission", name, {"jwt-keys": name} | CLAIMS, manifests.secret(name, jwks=signer.key_set)
    )
    old, successor = bearer(signer.token()), Signer(name="second")
    assert [status(url, old), status(url, old)] == [200, 200]
    mirrors.server.apply(manifests.secret(name, jwks=successor.key_set))
    wait_until(lambda: status(url, old) == 401)
    assert status(url, bearer(successor.token())) == 200


def test_a_key_set_at_a_url_opens_the_route_once_it_is_fetched_and_no_request_fetches_it(
    mirrors, signer, name
):
    token = bearer(signer.token())
    with Origin() as origin:
        url = mirrors.route("fission", name, {"jwt-keys": f"{origin.url}/jwks"} | CLAIMS, check=False)
        wait_until(lambda: origin.hits["/jwks"] and status(url) == 401)
        assert status(url, token) == 401
        origin.put("/jwks", signer.key_set.encode())
        wait_until(lambda: status(url, token) == 200)
        fetches = origin.hits["/jwks"]
        assert status(url, bearer(Signer(name="unknown").token())) in (401, 429)
        assert origin.hits["/jwks"] == fetches


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_caller_has_an_allowance_that_strangers_do_not_use_up(mirrors, name, dialect):
    url = mirrors.route(dialect, name, {"auth-keys": "keys", "rate-limit": "1/h", "rate-burst": "2"})
    assert [status(url) for _ in range(3)] == [401] * 3
    assert [status(url, bearer(KEY)) for _ in range(3)] == [200, 200, 429]
    reply = web.request(url, headers=bearer(KEY))
    assert reply.reason == "rate_limited" and 3000 < int(reply.headers["Retry-After"]) <= 3600
    assert status(url, bearer(OTHER_KEY)) == 200


def test_an_allowance_is_an_addresss_or_the_whole_routes_whatever_a_caller_claims(mirrors, name):
    url = mirrors.route("fission", name, {"rate-limit": "1/h"})
    assert [status(url, {"X-Forwarded-For": f"192.0.2.{it}"}) for it in (1, 2)] == [200, 429]
    with web.Connection(url) as elsewhere:
        elsewhere.http.source_address = ("127.0.0.2", 0)
        assert elsewhere.request().status == 200
    url = mirrors.route("fission", name, {"auth-keys": "keys", "rate-limit": "1/h", "rate-limit-by": "route"})
    assert [status(url, bearer(it)) for it in (KEY, OTHER_KEY)] == [200, 429]


def test_an_address_that_guesses_passwords_must_wait_but_its_keys_still_work(mirrors, name):
    url = mirrors.route("fission", name, {"auth-basic": "users", "auth-keys": "keys"})
    assert {status(url, basic("ada", f"guess {it}")) for it in range(30)} == {401}
    # A turn may come between the two.
    wait_until(lambda: [status(url, basic("ada", it)) for it in ("guess", "secret")] == [429, 429])
    assert status(url, bearer(KEY)) == 200


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_body_over_the_limit_is_refused_whether_or_not_its_length_is_announced(mirrors, name, dialect):
    # The containers read a form to its end there.
    url = mirrors.route(dialect, name, {"max-body": "64Ki"}).replace("/request/", "/box/read?path=/dev/null")
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    for size, expected in (65536, 200), (65537, 413):
        for body in b"a" * size, iter([b"a" * (size - 1), b"a"]):
            assert status(url, form, method="POST", body=body) == expected, (size, type(body))
    unsent = web.request(url, "POST", headers={"Content-Length": "65537", "Expect": "100-continue"})
    assert (unsent.status, unsent.reason) == (413, "body_too_large")


def test_a_refused_request_wakes_no_instance(mirrors, name):
    function = manifests.container_function(name, {"image": apps.SERVER_IMAGE})
    rules = {"auth-keys": "keys", "max-body": "1", "rate-limit": "1/h"}
    mirrors.server.apply(function, annotated(manifests.trigger(name), rules))
    url = f"{mirrors.server.gateway}/{name}"
    wait_until(lambda: mirrors.server.function(name)["instances"] == 0)
    assert [status(url), status(url, bearer(KEY), method="POST", body=b"12"), status(url, bearer(KEY))] == [
        401,
        413,
        429,
    ]
    listed = mirrors.server.function(name)
    assert (listed["instances"], listed["requests"]) == (0, 0)


def test_running_code_is_asked_too_and_the_operator_is_not(mirrors, name):
    service = annotated(knative.service(name), {"auth-keys": "keys"})
    mirrors.server.apply(service, mapping(f"{name}.example.com", name))
    assert mirrors.server.run("invoke", name).stdout.strip() == "hello"
    assert status(f"{mirrors.space.url(name)}/fetch?url=http://{name}.access/", bearer(KEY)) == 401
    mapped = {"Host": f"{name}.example.com"}
    assert [status(mirrors.server.gateway, mapped | it) for it in ({}, bearer(KEY))] == [401, 200]
    call = {":method": "POST", "content-type": "application/grpc"}
    assert over_http2(f"{mirrors.space.url(name)}/test.Echo/", call, "")["headers"]["grpc-status"] == "16"
