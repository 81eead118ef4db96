"""Access rules and certificates, just under and just over each limit. scripts/test-limits runs these."""

import json

import pytest
from e2e.knative.space import conditions, mapping
from e2e.public.fronted import HTTPS, https_url
from e2e.public.mirrors import Mirrors, annotated, basic, bearer, htpasswd
from e2e.public.signer import AUDIENCE, ISSUER, Signer
from harness import apps, certificates, knative, manifests, wait_until, web, write_files
from harness.capped import KIB
from harness.certificates import Authority, Pair
from harness.origin import Origin

CLAIMS = {"jwt-issuer": ISSUER, "jwt-audience": AUDIENCE}


@pytest.fixture
def mirrors(make_capped) -> Mirrors:
    server = make_capped(HTTPS)
    apps.load(server)
    return Mirrors(server, "edge")


def test_basic_credentials(mirrors):
    logins = [(user, "p" * (size - len(f"{user}:"))) for user, size in (("under", 510), ("over", 511))]
    users = manifests.secret("users", auth="".join(htpasswd(*it) for it in logins))
    url = mirrors.route("fission", "a", {"auth-basic": "users"}, users)
    assert [web.request(url, headers=basic(*it)).status for it in logins] == [200, 401]


def test_the_value_of_an_annotation(mirrors):
    def route(size: int) -> dict:
        rules = CLAIMS | {"jwt-keys": "keys", "jwt-audience": "a" * size}
        return annotated(manifests.trigger(f"of-{size}"), rules)

    path = "/apis/fission.io/v1/namespaces/edge/httptriggers"
    taken, refused = (mirrors.space.api.request("POST", path, route(it)) for it in (KIB, KIB + 1))
    assert taken.status == 201, taken
    assert refused.status == 422 and "up to 1024 bytes" in refused.text


def test_a_key_set_at_a_url(mirrors):
    signer = Signer()
    with Origin() as origin:
        under, over = (
            mirrors.route(
                "fission",
                name,
                CLAIMS | {"jwt-keys": origin.put(f"/{name}", signer.key_set.ljust(size).encode())},
                check=False,
            )
            for name, size in (("under", 256 * KIB), ("over", 256 * KIB + 1))
        )
        path = "/apis/fission.io/v1/namespaces/edge/httptriggers/over"
        wait_until(lambda: "more than 256 KiB" in mirrors.space.api.request("GET", path).text)
        token = bearer(signer.token())
        wait_until(lambda: web.request(under, headers=token).status == 200)
        assert web.request(over, headers=token).status == 401


def test_the_readings_of_a_path(mirrors):
    mirrors.route("fission", "a", {"auth-keys": "keys"}, manifests.secret("keys", a="k" * 32))

    def status(readings: int, size: int = 0) -> int:
        path = f"/a/%{'25' * (readings - 2)}41".ljust(size, "a")
        return web.request(mirrors.server.gateway + path).status

    assert [status(64), status(65)] == [401, 400]
    assert [status(8, 32 * KIB), status(8, 32 * KIB + 16)] == [401, 400]


def test_the_body_of_a_login(make_capped, tmp_path):
    form = {"username": "admin", "password": "open sesame"}
    server = make_capped(f"--fission-login={write_files(tmp_path, form | {'jwtSigningKey': 's' * 32})}")
    bodies = (json.dumps(form).ljust(size).encode() for size in (4 * KIB, 4 * KIB + 1))
    assert [web.request(f"{server.gateway}/auth/login", "POST", body=it).status for it in bodies] == [
        201,
        400,
    ]


def test_a_certificate_chain(mirrors, tmp_path):
    authority, space = Authority(tmp_path), mirrors.space
    pair = authority.issue("under.example", "over.example")
    mirrors.server.apply(knative.service("app"))

    def offer(name: str, size: int) -> dict:
        secret = Pair(pair.chain.ljust(size, "\n"), pair.key, pair.serial).secret(name)
        space.api.call("POST", f"/api/v1/namespaces/{space.name}/secrets", secret)
        return mapping(f"{name}.example", "app", tls={"secretName": name})

    space.serve(offer("under", 64 * KIB))
    space.put(offer("over", 64 * KIB + 1))
    refused = space.await_verdict("DomainMapping", "over.example", "False CertificateInvalid")
    assert "over 64 KiB" in conditions(refused)["CertificateProvisioned"]["message"]
    address, hosts = https_url(mirrors.server), ("under.example", "over.example")
    assert [certificates.served_serial(address, it, authority.context()) for it in hosts] == [
        pair.serial,
        None,
    ]
