"""The config-* ConfigMaps, from the write to their effect."""

import json

import pytest
from harness import apps, knative, wait_until, web
from harness.knative import SERVING, SETTINGS

LONG = knative.service("long", timeoutSeconds=900)
LONGER_LIMIT = {"max-revision-timeout-seconds": "900"}


@pytest.fixture
def hearth(make_server):
    return make_server()


def try_to_create(server, service: dict) -> web.Reply:
    return server.kubernetes().request("POST", f"{SERVING}/services?dryRun=All", service)


def check(server, *objects: dict):
    return server.run("check", "-", stdin=json.dumps(objects), check=False)


def test_admission_follows_a_write_a_restart_and_a_deletion(hearth):
    assert try_to_create(hearth, LONG).status == 400
    hearth.kubernetes().call("PATCH", f"{SETTINGS}/config-defaults", {"data": LONGER_LIMIT})
    assert try_to_create(hearth, LONG).status == 201
    hearth.stop()
    assert try_to_create(hearth.start(), LONG).status == 201
    hearth.kubernetes().call("DELETE", "/api/v1/namespaces/knative-serving")
    assert try_to_create(hearth, LONG).status == 400


def test_a_bad_value_is_refused_and_a_dry_run_changes_nothing(server):
    api, path = server.kubernetes(), f"{SETTINGS}/config-defaults"
    refusal = api.request("PATCH", path, {"data": {"revision-timeout-seconds": "5m"}})
    assert refusal.status == 422
    assert "data[revision-timeout-seconds]: invalid value: 5m" in refusal.json()["message"]
    accepted = api.request("PATCH", f"{path}?dryRun=All", {"data": {**LONGER_LIMIT, "revision-timeout": "1"}})
    assert "data[revision-timeout]: has no effect" in accepted.headers["Warning"]
    assert try_to_create(server, LONG).status == 400


def test_a_closed_gate_names_its_setting_and_spares_what_runs(hearth):
    apps.load(hearth)
    mount = knative.container(volumeMounts=[{"name": "scratch", "mountPath": "/scratch"}])
    service = knative.service("scratch", mount, volumes=[{"name": "scratch", "emptyDir": {}}])
    hearth.apply(service)
    knative.configure(hearth, "features", {"kubernetes.podspec-volumes-emptydir": "disabled"})
    message = try_to_create(hearth, {**service, "metadata": {"name": "other"}}).json()["message"]
    assert "must not set the field(s): spec.template.spec.volumes[0].emptyDir" in message
    assert "set kubernetes.podspec-volumes-emptydir to enabled in the ConfigMap config-features" in message
    hearth.stop()
    assert hearth.start().run("invoke", "scratch").stdout == "hello"


def test_check_and_apply_count_the_settings_of_the_input_and_apply_the_servers(hearth):
    apps.load(hearth)
    limit = knative.settings("defaults", LONGER_LIMIT)
    assert check(hearth, LONG).returncode == 1
    assert check(hearth, LONG, limit).returncode == 0
    assert "nothing was applied" in hearth.apply(LONG, check=False).stderr
    hearth.apply(LONG, limit)
    hearth.apply({**LONG, "metadata": {"name": "longer"}})
    astray = check(hearth, {**limit, "metadata": {"name": "config-defaults"}})
    assert "only in namespace knative-serving" in astray.stdout


def test_a_new_domain_and_a_new_minimum_reach_a_service_that_runs(hearth):
    apps.load(hearth)
    before = hearth.apply(knative.service("shop")).stdout.strip()
    knative.configure(hearth, "domain", {"apps.localhost": ""})
    after = before.replace(".localhost", ".apps.localhost")
    wait_until(lambda: hearth.function("shop")["url"] == after)
    assert (web.request(after).status, web.request(before).status) == (200, 404)
    knative.configure(hearth, "autoscaler", {"min-scale": "2"})
    wait_until(lambda: hearth.function("shop")["instances"] == 2)


def test_a_host_that_nothing_holds_in_a_configured_domain_is_not_found(hearth):
    def status(host: str, path: str = "/") -> int:
        return web.request(hearth.gateway + path, headers={"Host": host}).status

    knative.configure(hearth, "domain", {"example.com": ""})
    wait_until(lambda: status("typo.default.example.com") == 404)
    assert status("example.com") == status("an-example.com") == 200
    assert status("hearth.example.com", "/router-healthz") == 200
    hearth.stop()
    hearth.start()
    assert status("typo.default.example.com") == 404


def test_secure_defaults_keep_an_image_from_running_as_root(hearth):
    knative.configure(hearth, "features", {"secure-pod-defaults": "enabled"})
    root, user = apps.load(hearth), apps.load(hearth, "dev.local/user:1", apps.image(User="1000"))
    assert "runAsNonRoot" in hearth.run("deploy", "--image", root, check=False).stderr
    assert web.get(hearth.run("deploy", "--image", user, "--port=80").stdout.strip()).text == "hello"


@pytest.mark.parametrize(("env", "is_heard"), [({}, True), ({"HEARTH_LOG": "warn"}, False)])
def test_a_log_level_changes_at_once_unless_the_variable_is_set(make_server, env, is_heard):
    hearth = make_server(env=env)
    knative.configure(hearth, "network", {"rollout-duration": "1"})
    knative.configure(hearth, "logging", {"loglevel.webhook": "debug"})
    knative.configure(hearth, "gc", {"min-non-active-revisions": "1"})
    assert ("stored configmaps knative-serving/config-gc" in hearth.stderr()) == is_heard
    assert "config-network" not in hearth.stderr()
