"""What objects and commands say of access rules and certificates."""

import json

import pytest
from e2e.knative.space import Space, conditions, greeter, mapping, share, verdicts
from e2e.public.fronted import HTTPS, https_url
from harness import Server, apps, certificates, knative, kubeless, manifests, wait_until, web
from harness.certificates import Authority, Pair
from harness.kubeless import Home

KEY = "0123456789abcdef-never-shown"
KEYS = {"hearth/auth-keys": "keys"}
CERTIFICATE = "CertificateProvisioned"


@pytest.fixture(scope="module")
def secure(hearth_binary, tmp_path_factory):
    server = Server(hearth_binary, tmp_path_factory.mktemp("statuses"), [HTTPS])
    try:
        apps.load(server.start())
        yield server
    finally:
        server.stop()


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def space(secure, name):
    with Space(secure.within(name), name) as own:
        yield own


def annotated(manifest: dict, annotations: dict) -> dict:
    return manifest | {"metadata": manifest["metadata"] | {"annotations": annotations}}


def function(name: str) -> dict:
    return manifests.container_function(name, {"image": apps.SERVER_IMAGE})


def of_trigger(space: Space, name: str) -> dict[str, dict]:
    return conditions(
        space.api.call("GET", f"/apis/fission.io/v1/namespaces/{space.name}/httptriggers/{name}")
    )


def put_secret(space: Space, secret: dict) -> None:
    """Waits for nothing that reads it."""
    path = f"/api/v1/namespaces/{space.name}/secrets"
    if space.api.request("POST", path, secret).status == 409:
        space.api.call("PATCH", f"{path}/{secret['metadata']['name']}", secret)


def serial(space: Space, host: str, authority: Authority) -> int | None:
    return certificates.served_serial(https_url(space.server), host, authority.context())


def secure_url(server: Server, host: str) -> str:
    return https_url(server).replace("127.0.0.1", host)


def test_check_judges_the_annotations_of_every_dialect_offline(secure, tmp_path):
    objects = [
        annotated(manifests.trigger("a"), {"hearth/rate-limit": "100"}),
        annotated(kubeless.http_trigger("b"), {"hearth/auth-key": "keys"}),
        knative.service("c", annotations=KEYS),
        annotated(mapping("d.example", "c"), {"hearth/max-body": "10m"}),
    ]
    (tmp_path / "all.yaml").write_text("\n---\n".join(map(json.dumps, objects)))
    checked = secure.run("check", tmp_path / "all.yaml", check=False)
    assert checked.returncode == 1
    for words in ("100/s", "did you mean hearth/auth-keys?", "the Service's own metadata", "10Mi"):
        assert words in checked.stdout + checked.stderr


def test_a_trigger_says_why_it_is_closed_and_describe_shows_no_key(space, name):
    server, rules = space.server, KEYS | {"hearth/rate-limit": "100/s"}
    trigger = annotated(manifests.trigger(name), rules)
    assert "keys" in server.apply(function(name), trigger, check=False).stderr
    server.apply(function(name), trigger, manifests.secret("keys", ci=KEY))
    assert of_trigger(space, name)["AccessEnforced"]["message"] == "auth-keys=keys rate-limit=100/s"
    shown = server.run("describe", name).stdout
    assert "a bearer key from Secret keys" in shown and "100/s for each caller" in shown and KEY not in shown

    put_secret(space, manifests.secret("keys", short="hunter2"))
    wait_until(lambda: of_trigger(space, name)["Ready"]["reason"] == "ReferenceInvalid")
    message = of_trigger(space, name)["Ready"]["message"]
    assert "refuses every caller" in message and '"short"' in message and "hunter2" not in message
    server.remove(manifests.secret("keys"))
    wait_until(lambda: of_trigger(space, name)["Ready"]["reason"] == "ReferenceMissing")
    assert web.request(f"{server.gateway}/{name}", headers={"Authorization": f"Bearer {KEY}"}).status == 401
    listed, examined = server.run("list"), server.run("doctor", check=False).stdout
    assert f"/{name}" in listed.stdout and "refuses every caller" in listed.stderr
    assert "refuses every caller" in examined and "hearth secret set" in examined


def test_a_services_rules_hold_on_all_its_hosts_when_apply_returns_and_restart_nothing(space, name):
    server, host = space.server, f"{name}.example"
    service = greeter("app", "hi", share(100, tag="new"))
    server.apply(service, mapping(host, "app"), manifests.secret("keys", ci=KEY))
    hosts = ("app", "new-app", host)
    assert [space.answers(it) for it in hosts] == [{"hi"}] * 3
    configuration = space.get("Configuration", "app")["metadata"]["resourceVersion"]
    [before] = json.loads(server.run("list", "-o", "json").stdout)

    server.apply(annotated(service, KEYS))
    assert [space.answers(it) for it in hosts] == [{401}] * 3
    assert [space.answers(it, authorization=f"Bearer {KEY}") for it in hosts] == [{"hi"}] * 3
    assert server.run("invoke", "app").stdout.strip() == "hi"
    assert "a bearer key from Secret keys" in server.run("describe", "app").stdout

    space.put(annotated(mapping(host, "app"), {"hearth/auth-basic": "keys"}))
    closed = space.await_verdict("DomainMapping", host, "False InvalidSpec")
    assert "other credentials" in conditions(closed)["Ready"]["message"]
    assert space.answers(host, authorization=f"Bearer {KEY}") == {401}

    server.remove(manifests.secret("keys"))
    space.await_verdict("Service", "app", "False ReferenceMissing")
    server.apply(service)
    assert space.answers("app") == {"hi"}
    assert space.get("Configuration", "app")["metadata"]["resourceVersion"] == configuration
    [after] = json.loads(server.run("list", "-o", "json").stdout)
    assert (space.names("Revision"), after["coldStarts"]) == (["app-00001"], before["coldStarts"])


def test_a_mapping_keeps_its_certificate_while_the_secret_is_unfit_and_says_why(space, authority, name):
    host = f"shop.{name}.example"
    space.serve(greeter("app", "hi"))
    space.serve(mapping(host, "app", tls={"secretName": "tls"}), "False ReferenceMissing")
    assert space.answers(host) == {404}

    good, other = authority.issue(f"*.{name}.example"), authority.issue("other.example")
    put_secret(space, good.secret("tls"))
    stored = space.await_verdict("DomainMapping", host)
    assert stored["status"]["url"] == secure_url(space.server, host)
    assert verdicts(stored)[CERTIFICATE] == "True CertificateExternallyProvided"
    assert "is valid until" in space.server.run("describe", "app").stdout

    for pair, reason, words in (
        (Pair(good.chain, other.key, 0), "CertificateInvalid", "does not match"),
        (other, "HostNotCovered", "it is for other.example"),
        (None, "ReferenceMissing", "does not exist"),
    ):
        put_secret(space, pair.secret("tls")) if pair else space.server.remove(good.secret("tls"))
        stored = space.await_verdict("DomainMapping", host, f"False {reason}")
        assert words in conditions(stored)[CERTIFICATE]["message"]
        assert (serial(space, host, authority), space.answers(host)) == (good.serial, {"hi"})
    assert "the previous certificate is shown" in space.server.run("list").stderr

    space.delete("DomainMapping", host)
    wait_until(lambda: serial(space, host, authority) is None)


def test_only_the_namespace_that_holds_a_host_supplies_its_certificate(space, authority, name):
    host, other = f"{name}.example", f"b-{name}"
    with Space(space.server.within(other), other) as rival:
        # Its trigger is the older, and comes to want the host later.
        rival.server.apply(function(other), manifests.trigger(other), authority.issue(host).secret("tls"))
        space.server.apply(function(name), manifests.trigger(name, host=host))
        # As `fission route update --ingressrule HOST=PATH --ingresstls tls` writes it.
        rival.server.apply(manifests.trigger(other, ingressconfig={"host": host, "tls": "tls"}))
        rival.put(mapping(host, other, tls={"secretName": "tls"}))
        wait_until(lambda: verdicts(rival.get("DomainMapping", host)).get("DomainClaimed", "True") != "True")
        assert of_trigger(rival, other)[CERTIFICATE]["reason"] == "HostClaimed"
        assert (serial(space, host, authority), space.answers(host, path=f"/{name}")) == (None, {"hello"})

        rival.delete("DomainMapping", host)
        space.server.remove(manifests.trigger(name))
        wait_until(lambda: of_trigger(rival, other)[CERTIFICATE]["status"] == "True")
        assert certificates.get(https_url(space.server), host, f"/{other}", authority.context()).status == 200


def test_a_kubeless_triggers_url_is_https_once_that_is_served(secure, authority, name):
    host = f"{name}.example"
    with Home(secure, name) as home:

        def status(trigger: str, reason: str) -> dict:
            wait_until(lambda: verdicts(home.get("HTTPTrigger", trigger)).get(CERTIFICATE) == reason)
            return home.get("HTTPTrigger", trigger)["status"]

        home.put(kubeless.http_trigger("own", host_name=host, path="a", tls_secret="tls", gateway="nginx"))
        assert status("own", "False ReferenceMissing")["url"].startswith("http://")
        home.put(authority.issue(host).secret("tls"))
        url = status("own", "True CertificateReady")["url"]
        assert url == f"{secure_url(secure, host)}/a"
        assert web.request(f"{secure.gateway}/a", headers={"Host": host}).headers["Location"] == url

        home.put(kubeless.http_trigger("ordered", host_name=f"b.{host}", tls=True))
        assert "--acme-email" in json.dumps(status("ordered", "False NoIssuer"))
        home.put(kubeless.http_trigger("nowhere", path=name, tls_secret="tls"))
        assert "give it a host" in json.dumps(status("nowhere", "False NoHost"))
