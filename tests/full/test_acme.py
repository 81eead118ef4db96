"""`up --domain` and `deploy --host` against a real CA. Every server here is given `Pebble.flags`."""

import json
import ssl
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from full.pebble import Pebble
from harness import Server, apps, certificates, manifests, wait_until, web
from harness.kubernetes import CORE, FISSION

DOMAIN = "hearth.test"
CODE = "from flask import request\ndef main():\n    return request.headers.get('X-Forwarded-Proto', 'http')\n"


def start(server: Server, ca: Pebble) -> Server:
    server.gateway, ca.behind = "", server
    return server.start()


def https(server: Server) -> str:
    return json.loads((server.data_dir / "endpoints.json").read_text())["https"]


def secure_url(server: Server, host: str, path: str = "") -> str:
    return f"https://{host}:{urlsplit(https(server)).port}{path}"


def get(server: Server, ca: Pebble, url: str) -> str:
    """With the certificate checked."""
    parts = urlsplit(url)
    reply = certificates.get(https(server), parts.hostname, parts.path or "/", ca.context())
    assert reply.status == 200, reply
    return reply.text


def shown(server: Server, host: str) -> bytes:
    """The certificate that a new connection gets, unchecked."""
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with certificates.connect(https(server), host, context) as secured:
        return secured.getpeercert(binary_form=True)


def condition(server: Server, trigger: str) -> dict:
    status = server.kubernetes().call("GET", f"{FISSION}/httptriggers/{trigger}").get("status", {})
    return next((it for it in status.get("conditions", []) if it["type"] == "CertificateProvisioned"), {})


@pytest.fixture(scope="module")
def ca(tmp_path_factory):
    with Pebble(tmp_path_factory.mktemp("pebble")) as pebble:
        yield pebble


@pytest.fixture(scope="module")
def source(tmp_path_factory) -> Path:
    path = tmp_path_factory.mktemp("source") / "scheme.py"
    path.write_text(CODE)
    return path


@pytest.fixture(scope="module")
def site(hearth_binary, ca, source, tmp_path_factory):
    flags = [f"--domain={DOMAIN}", "--acme-email=owner@hearth.test", *ca.flags(), source]
    flags.append("--trusted-proxies=127.0.0.1")
    server = Server(hearth_binary, tmp_path_factory.mktemp("site"), flags)
    try:
        start(server, ca)
        wait_until(lambda: server.stdout() or "error" in server.stderr())
        yield server
    finally:
        server.stop()


def test_one_flag_serves_functions_over_https_and_redirects_to_it(site, ca):
    url = secure_url(site, DOMAIN, "/scheme")
    assert f"serving on {secure_url(site, DOMAIN)}," in site.stderr()
    assert site.stdout().strip() == site.function("scheme")["url"] == url
    assert get(site, ca, url) == "https"
    plain = web.request(f"{site.gateway}/scheme?a=1", headers={"Host": DOMAIN})
    assert (plain.status, plain.headers["Location"]) == (308, f"{url}?a=1")


def test_credentials_are_not_taken_over_plain_http_from_another_machine(site):
    guarded = manifests.trigger("guarded", "scheme")
    guarded["metadata"]["annotations"] = {"hearth/auth-keys": "keys"}
    site.apply(guarded, manifests.secret("keys", ci="k" * 32))
    afar = {"X-Forwarded-For": "192.0.2.1"}
    sent_on = web.request(f"{site.gateway}/guarded", headers=afar)
    assert (sent_on.status, sent_on.headers["Location"]) == (308, secure_url(site, DOMAIN, "/guarded"))
    for headers in {}, afar | {"X-Forwarded-Proto": "https"}:
        assert web.request(f"{site.gateway}/guarded", headers=headers).status == 401
    assert web.request(f"{site.gateway}/scheme", headers=afar).status == 200
    assert "no certificate yet" not in site.run("doctor", check=False).stdout


def test_a_service_gets_a_host_beneath_the_domain_and_one_of_its_own(site, ca):
    flags = ["deploy", "--image", apps.load(site), "--name=app"]
    url = site.run(*flags).stdout.strip()
    assert url == secure_url(site, f"app.default.{DOMAIN}")
    assert get(site, ca, url) == "hello"
    assert web.request(site.gateway, headers={"Host": f"app.default.{DOMAIN}"}).status == 308
    mapped = site.run(*flags, "--host=shop.test").stdout.strip()
    assert (mapped, get(site, ca, mapped)) == (secure_url(site, "shop.test"), "hello")
    assert site.function("app")["urls"] == [url, mapped]
    orders = ca.orders()
    site.run("deploy", "--image", apps.SERVER_IMAGE, "--name=inner", "--private")
    apex = site.run(*flags, f"--host={DOMAIN}").stdout.strip()
    assert (apex, get(site, ca, apex), ca.orders()) == (secure_url(site, DOMAIN), "hello", orders)
    site.run("delete", "app")


def test_a_restart_or_a_second_life_orders_nothing(site, ca, source):
    url = site.deploy(source, "--name=kept", "--host=kept.test")
    assert (url, get(site, ca, url)) == (secure_url(site, "kept.test", "/"), "https")
    assert web.request(site.gateway, headers={"Host": "kept.test"}).status == 308
    before, orders = [shown(site, host) for host in (DOMAIN, "kept.test")], ca.orders()

    site.kill()
    start(site, ca)
    assert [shown(site, host) for host in (DOMAIN, "kept.test")] == before
    site.run("delete", "kept")
    site.deploy(source, "--name=kept", "--host=kept.test")
    # Anything that was due would have been ordered before this one.
    site.deploy(source, "--name=later", "--host=later.test")
    assert (shown(site, "kept.test"), ca.orders(), ca.accounts()) == (before[1], orders + 1, 1)


def test_a_failed_challenge_says_what_to_do_and_recovers_by_itself(site, ca, source):
    ca.unknown.add("late.test")
    failed = site.run("deploy", source, "--name=late", "--host=late.test", check=False)
    assert "the CA says" in site.run("describe", "late").stdout
    ca.unknown.clear()
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "the CA says" in failed.stderr and "A and AAAA record of late.test" in failed.stderr
    wait_until(lambda: condition(site, "late")["status"] == "True")
    assert get(site, ca, site.function("late")["url"]) == "https"


def test_a_foreign_secret_is_left_alone_and_a_local_name_is_never_ordered(site, ca, source, tmp_path):
    site.apply(manifests.secret("acme-taken.test", precious="data"))
    stored, orders = site.kubernetes().call("GET", f"{CORE}/secrets/acme-taken.test"), ca.orders()
    taken = site.run("deploy", source, "--name=taken", "--host=taken.test", check=False)
    assert "acme-taken.test" in taken.stderr and "replaces only its own" in taken.stderr
    assert site.kubernetes().call("GET", f"{CORE}/secrets/acme-taken.test") == stored

    assert web.get(site.deploy(source, "--name=local", "--host=app.localhost")).text == "http"
    asks = {"metadata": {"annotations": {"hearth/tls": "acme"}}}
    site.kubernetes().call("PATCH", f"{FISSION}/httptriggers/local", asks)
    wait_until(lambda: "it is a local name" in condition(site, "local").get("message", ""))
    assert ca.orders() == orders

    site.kubernetes().call("DELETE", f"{CORE}/secrets/acme-taken.test")
    wait_until(lambda: condition(site, "taken")["status"] == "True")
    authority = certificates.Authority(tmp_path)
    own = authority.issue("taken.test")
    site.kubernetes().call("PATCH", f"{CORE}/secrets/acme-taken.test", own.secret("acme-taken.test"))
    wait_until(
        lambda: certificates.served_serial(https(site), "taken.test", authority.context()) == own.serial
    )

    before = shown(site, DOMAIN)
    site.kubernetes().call("POST", f"{CORE}/secrets", authority.issue(DOMAIN).secret("apex"))
    apex = manifests.trigger("apex", "local", host=DOMAIN, ingressconfig={"tls": "apex"})
    site.kubernetes().call("POST", f"{FISSION}/httptriggers", apex)
    wait_until(lambda: condition(site, "apex").get("reason") == "OwnDomain")
    assert shown(site, DOMAIN) == before


def test_a_certificate_is_renewed_in_time_even_by_a_ca_that_has_lost_the_account(make_server, tmp_path):
    with Pebble(tmp_path, validity=6, remembers=True) as ca:
        server = start(make_server(f"--domain={DOMAIN}", *ca.flags(), start=False), ca)
        wait_until(lambda: certificates.served_serial(https(server), DOMAIN, ca.context()))
        first = shown(server, DOMAIN)
        # Each of these looks must get a certificate, the old one or the new.
        wait_until(lambda: shown(server, DOMAIN) != first)
        ca.forget_all()
        wait_until(lambda: certificates.served_serial(https(server), DOMAIN, ca.context()))
        assert ca.accounts() == 1


def test_flags_that_could_not_work_are_refused_at_the_start(make_server, ca, tmp_path):
    https_listen, directory, roots = ca.flags()
    (tmp_path / "empty.pem").touch()
    for flags, complaint in [
        ([directory, roots], "add --https-listen or --domain"),
        ([https_listen, directory, f"--acme-ca={tmp_path}/empty.pem"], "holds no certificate"),
    ]:
        server = make_server(*flags, start=False)
        server.launch()
        assert (server.wait(), complaint in server.stderr()) == (1, True)
