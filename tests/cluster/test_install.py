"""`hearth install` and `uninstall`, the Helm chart, and what the controller does for the installation."""

import base64
import json
import ssl
import subprocess

import pytest
from harness import REPOSITORY, knative, manifests, web
from harness.cluster import ADMINISTRATOR, REACHABLE, SYSTEM
from harness.waiting import wait_until

CHART = REPOSITORY / "crates/installation/chart"
CONTROLLER = f"system:serviceaccount:{SYSTEM}:hearth-controller"
HELLO = "def main():\n    return 'hello'\n"
HUB_PORT, WEBHOOK_PORT = 8443, 9443
TIME_TRIGGERS = "timetriggers.fission.io"
KUBELESS_FUNCTIONS = "functions.kubeless.io"
MONITORS = "servicemonitors.monitoring.coreos.com"


def output(*command, stdin: str = "") -> str:
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def objects_in(text: str) -> dict[tuple, dict]:
    """kubectl reads the YAML, as it would for a user."""
    stream = output("kubectl", "annotate", "--local", "--filename=-", "--output=json", "x-", stdin=text)
    found, decoder = {}, json.JSONDecoder()
    while stream := stream.lstrip():
        it, end = decoder.raw_decode(stream)
        found[it["kind"], it["metadata"].get("namespace"), it["metadata"]["name"]] = it
        stream = stream[end:]
    return found


def send(hearth, manifest: dict, *flags: str) -> subprocess.CompletedProcess:
    return hearth.kubectl("apply", "--filename=-", *flags, stdin=json.dumps(manifest), check=False)


def may(hearth, account: str, verb: str, resource: str) -> bool:
    return hearth.kubectl("auth", "can-i", verb, resource, f"--as={account}", check=False).returncode == 0


def test_the_chart_has_the_present_kinds(hearth_binary):
    generated = output(hearth_binary, "install", "--print-definitions")
    is_fresh = (CHART / "templates/definitions.yaml").read_text() == generated
    assert is_fresh, "make the chart's CRDs again, as docs/installing.md says"


@pytest.mark.parametrize(
    "values",
    [
        {},
        {
            "dialects": ["knative"],
            "namespaces": ["123", "default"],
            "domain": "example.com",
            "logLevel": "debug",
            "gateways": 3,
            "callers": {"trustedProxies": "10.0.0.0/8,::1", "maxConnections": 2000000},
            "otel": {"secret": "collector", "variables": {"OTEL_TRACES_SAMPLER_ARG": 0.1}},
            "serviceMonitor": {"labels": {"release": "prometheus"}},
            "service": {"type": "NodePort", "nodePort": 30080, "annotations": {"a": "b: {{ c }}"}},
            "storage": {"s3": {"bucket": "code", "endpoint": "http://s3.test", "secret": "login"}},
        },
    ],
    ids=["defaults", "chosen"],
)
def test_helm_renders_what_a_dry_run_prints(hearth_binary, tmp_path, values):
    file = tmp_path / "values.json"
    file.write_text(json.dumps({"image": "example.com/hearth:1"} | values))
    flags = [f"--values={file}", "--namespace=home"]
    printed = objects_in(output(hearth_binary, "install", "--dry-run", *flags))
    del printed["Namespace", None, "home"]
    assert printed == objects_in(output("helm", "template", "hearth", CHART, *flags))


def test_the_api_server_has_no_warning_about_the_manifests(hearth):
    printed = hearth.run("install", "--dry-run").stdout
    flags = ["--server-side", "--force-conflicts", "--dry-run=server", "--warnings-as-errors"]
    assert KUBELESS_FUNCTIONS in output("kubectl", "apply", "--filename=-", *flags, stdin=printed)


def test_hearths_pods_are_restricted_and_only_the_controller_has_a_token(hearth):
    label = "pod-security.kubernetes.io/enforce=restricted"
    assert hearth.kubectl("label", "namespace", SYSTEM, label, "--dry-run=server").stderr == ""
    for gateway in hearth.gateways():
        assert [it["name"] for it in gateway.pod.manifest["spec"]["volumes"]] == ["tls"]
    assert may(hearth, CONTROLLER, "list", "secrets")
    assert not may(hearth, CONTROLLER, "create", "pods")
    assert not may(hearth, CONTROLLER, "delete", "functions.fission.io")


def test_a_finalizer_that_fission_left_comes_off(hearth):
    function = manifests.function("f", "absent")
    function["metadata"]["finalizers"] = ["fission.io/function-cleanup"]
    hearth.create(function)
    hearth.kubectl("delete", "functions.fission.io", "f", "--wait=false")
    wait_until(lambda: not hearth.items("functions"))


def test_the_webhook_fills_in_defaults_and_records_the_user(hearth):
    service = knative.service("") | {"metadata": {"generateName": "app-"}}
    path = f"/apis/serving.knative.dev/v1/namespaces/{hearth.namespace}/services?dryRun=All"
    stored = hearth.kubernetes().call("POST", path, service)
    creator = stored["metadata"]["annotations"]["serving.knative.dev/creator"]
    assert creator == f"system:serviceaccount:kube-system:{ADMINISTRATOR}"
    assert stored["spec"]["template"]["spec"]["timeoutSeconds"] == 300


def test_the_webhook_refuses_and_warns_as_the_embedded_server_does(hearth):
    assert "spec.cron" in send(hearth, manifests.event_trigger("TimeTrigger", "t", cron="soon")).stderr
    refusal = send(hearth, knative.service("s", containerConcurrency=-1))
    assert refusal.returncode == 1 and refusal.stderr.count("denied the request") == 1

    misspelt = manifests.trigger("t", "f", prefix=f"/{hearth.namespace}", hots="example.com")
    strict, lenient = send(hearth, misspelt), send(hearth, misspelt, "--validate=warn")
    assert (strict.returncode, lenient.returncode) == (1, 0)
    assert 'unknown field "spec.hots"' in strict.stderr and 'unknown field "spec.hots"' in lenient.stderr
    row = hearth.kubectl("get", "httptriggers", "--no-headers").stdout.split()
    assert row[:3] == ["t", f"/{hearth.namespace}", "f"]


def test_a_setting_is_judged_and_then_takes_effect(hearth):
    settings, key = hearth.within("knative-serving"), "max-revision-timeout-seconds"
    refusal = send(settings, knative.settings("defaults", {key: "long"}))
    assert refusal.returncode == 1 and key in refusal.stderr
    patient = knative.service("s", timeoutSeconds=700)
    assert send(hearth, patient, "--dry-run=server").returncode == 1
    try:
        knative.configure(hearth, "defaults", {key: "700"})
        wait_until(lambda: send(hearth, patient, "--dry-run=server").returncode == 0)
    finally:
        knative.configure(hearth, "defaults", {})


def test_a_setting_that_kubernetes_refuses_is_not_kept(hearth):
    before = hearth.system.get("configmap", "hearth")
    for flag, advice in [
        ("--storage-size=10Gi", "give --storage-size 5Gi"),
        ("--storage-class=fast", "give --storage-class ''"),
        ("--node-port=80", "nodePort"),
    ]:
        result = hearth.run("install", flag, check=False)
        assert result.returncode == 1 and advice in result.stderr
    assert hearth.system.get("configmap", "hearth") == before


def test_an_entry_with_no_value_is_taken_back(hearth_binary, tmp_path):
    file = tmp_path / "values.yaml"
    file.write_text("image: example.com/hearth:1\nagent: {resources: {limits: {memory: 77Mi, cpu: 777m}}}")
    printed = output(hearth_binary, "install", "--dry-run", f"--values={file}", "--agent-limits=memory=")
    assert "777m" in printed and "77Mi" not in printed


def test_install_stops_at_another_platforms_controller(hearth):
    labels = {"svc": "executor"}
    pod = {
        "containers": [{"name": "executor", "image": "example.com/fission/fission-bundle:1"}],
        "schedulingGates": [{"name": "example.com/never"}],
    }
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    hearth.create(
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "executor"}, "spec": spec}
    )
    try:
        result = hearth.run("install", "--gateways=5", check=False)
    finally:
        hearth.kubectl("delete", "deployment", "executor")
    assert result.returncode == 1 and f"Deployment {hearth.namespace}/executor" in result.stderr
    assert json.loads(hearth.system.get("configmap", "hearth")["data"]["values.json"])["gateways"] == 2


def test_certificates_that_are_due_are_renewed_with_no_restart(hearth):
    def certificates() -> set[str]:
        served = (ssl.get_server_certificate((controller.ip, port)) for port in (HUB_PORT, WEBHOOK_PORT))
        return {hearth.system.get("secret", "hearth-gateway-tls")["data"]["tls.crt"], *served}

    controller = hearth.controller()
    old = certificates()
    due = "hearth/renew-at=2020-01-01T00:00:00Z"
    hearth.system.kubectl("annotate", "secret", "hearth-gateway-tls", due, "--overwrite")
    wait_until(lambda: certificates().isdisjoint(old))
    # A new pod's agent has to trust the hub.
    hearth.apply(knative.service("app"))
    assert (hearth.controller(), hearth.controller().restarts) == (controller, controller.restarts)


def test_a_service_monitor_is_added_where_its_kind_exists_and_leads_to_metrics(hearth, name):
    keeps_all = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "monitoring.coreos.com",
        "scope": "Namespaced",
        "names": {"kind": "ServiceMonitor", "plural": "servicemonitors"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": keeps_all}],
    }
    kind = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    hearth.create(kind | {"metadata": {"name": MONITORS}, "spec": spec})
    try:
        wait_until(lambda: hearth.condition("crd", MONITORS, "Established").get("status") == "True")
        hearth.run("install")
        monitor = hearth.system.get("servicemonitor", "hearth")["spec"]
        flags = ["--set=image=example.com/hearth:1", "--api-versions=monitoring.coreos.com/v1/ServiceMonitor"]
        by_helm = objects_in(output("helm", "template", "hearth", CHART, f"--namespace={SYSTEM}", *flags))
        assert by_helm["ServiceMonitor", SYSTEM, "hearth"]["spec"] == monitor
    finally:
        hearth.kubectl("delete", "crd", MONITORS)

    hearth.apply(knative.service("app"))
    assert web.request(hearth.url("app")).status == 200
    selector = ",".join(map("=".join, monitor["selector"]["matchLabels"].items()))
    [service], [endpoint] = hearth.system.items("services", selector), monitor["endpoints"]
    [port] = (it["port"] for it in service["spec"]["ports"] if it["name"] == endpoint["port"])
    login = endpoint["authorization"]["credentials"]
    token = base64.b64decode(hearth.system.get("secret", login["name"])["data"][login["key"]]).decode()
    url = f"http://{service['spec']['clusterIP']}:{port}{endpoint['path']}"
    labels = f'resource="revisions.serving.knative.dev",namespace="{name}",name="app-00001"'
    headers = {"Authorization": f"Bearer {token}"}
    wait_until(lambda: f"hearth_requests_total{{{labels}}} 1\n" in web.request(url, headers=headers).text)


def test_a_definition_that_prunes_is_named_and_then_repaired(hearth):
    function = {
        "apiVersion": "kubeless.io/v1beta1",
        "kind": "Function",
        "metadata": {"name": "f"},
        "spec": {"runtime": "node14", "handler": "a.b", "function": "exports.b = () => 'OK'"},
    }
    schema = {"openAPIV3Schema": {"type": "object", "format": "{}"}}
    versions = [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}]
    patch = json.dumps({"spec": {"versions": versions}})
    complaint = f"the CRD {KUBELESS_FUNCTIONS} makes Kubernetes drop"

    def attempt() -> subprocess.CompletedProcess:
        return send(hearth, function, "--validate=false", "--dry-run=server", "--output=json")

    hearth.kubectl("patch", "crd", KUBELESS_FUNCTIONS, "--type=merge", f"--patch={patch}")
    try:
        wait_until(lambda: complaint in attempt().stderr)
        old = hearth.controller()
        hearth.system.kubectl("delete", "pod", old.name)
        hearth.await_installation()
        assert complaint in hearth.controller().log() and "`hearth install`" in hearth.controller().log()
    finally:
        repair = hearth.run("install")
    assert f"{KUBELESS_FUNCTIONS} dropped the fields" in repair.stderr
    wait_until(lambda: attempt().returncode == 0)
    assert json.loads(attempt().stdout)["spec"] == function["spec"]
    hearth.apply(function)
    assert hearth.run("invoke", "f").stdout.strip() == "OK"


@pytest.mark.disruptive
def test_an_image_that_cannot_be_pulled_is_named_and_costs_nothing(hearth):
    def serving() -> set:
        return {hearth.controller(), *(it.pod for it in hearth.gateways())}

    before = serving()
    result = hearth.run("install", "--image=localhost/absent:1", "--timeout=8", check=False)
    assert result.returncode == 1 and "the image localhost/absent:1 cannot be pulled" in result.stderr
    assert serving() == before


@pytest.mark.disruptive
def test_a_controller_gives_way_to_another_holder_and_commands_wait_for_it(hearth, tmp_path):
    def hand_over(holder: str | None) -> None:
        patch = json.dumps({"spec": {"holderIdentity": holder, "leaseDurationSeconds": 3600}})
        hearth.system.kubectl("patch", "lease", "hearth-controller", "--type=merge", f"--patch={patch}")

    trigger = manifests.event_trigger("TimeTrigger", "t", cron="@daily")
    hearth.create(trigger)
    hand_over(hearth.gateways()[0].pod.name)
    try:
        wait_until(lambda: "waiting for the lease" in hearth.controller().log())
        assert "failed calling webhook" in send(hearth, trigger | {"metadata": {"name": "u"}}).stderr
        # The garbage collector has to take a finalizer off.
        hearth.kubectl("delete", TIME_TRIGGERS, "t", "--cascade=foreground")
        path = tmp_path / "environment.json"
        path.write_text(json.dumps(manifests.environment("e", "python", poolsize=0)))
        command = hearth.command("apply", path)
        with subprocess.Popen(command, env=hearth.env, stderr=subprocess.PIPE, text=True) as applying:
            assert "for hearth's controller" in applying.stderr.readline()
            hand_over(None)
            said = applying.stderr.read()
        assert applying.returncode == 0, said
    finally:
        hand_over(None)
    wait_until(lambda: hearth.controller().is_ready)


@pytest.mark.disruptive
def test_objects_outlive_an_uninstall_and_serve_again(hearth, name, server_image):
    url = hearth.serve(name, "python", HELLO)
    hearth.apply(knative.service("app", annotations=knative.scaling(min_scale=1)))

    hearth.run("uninstall")
    everywhere = ["get", "--all-namespaces", "--output=name"]
    made, by_hearth = "deployments,services,secrets", "app.kubernetes.io/managed-by=hearth"
    wait_until(lambda: hearth.kubectl(*everywhere, made, f"--selector={by_hearth}").stdout == "")
    assert hearth.pods(by_hearth) == []
    webhooks = "mutatingwebhookconfigurations,validatingwebhookconfigurations"
    own = f"{made},pods,pvc,leases,roles,clusterroles,{webhooks}"
    left = hearth.kubectl(*everywhere, own, "--selector=app.kubernetes.io/name=hearth").stdout
    assert left.split() == ["secret/hearth-keys", "persistentvolumeclaim/hearth-artifacts"]

    # As another platform might have left it.
    webhook = {
        "conversionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": name, "name": "gone"}},
    }
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    spec = {"versions": [version], "conversion": {"strategy": "Webhook", "webhook": webhook}}
    patch = json.dumps({"metadata": {"labels": None}, "spec": spec})
    hearth.kubectl("patch", "crd", TIME_TRIGGERS, "--type=merge", f"--patch={patch}")

    without_domain = [it for it in REACHABLE if not it.startswith("--domain")]
    result = hearth.run("install", f"--image={hearth.image}", *without_domain, f"--namespaces={name}")
    assert "point *.localhost there" in result.stdout
    assert f"{TIME_TRIGGERS} dropped the fields" in result.stderr
    assert hearth.get("crd", TIME_TRIGGERS)["spec"]["conversion"] == {"strategy": "None"}
    hearth.await_installation()
    assert web.request(url).text == "hello"
    assert web.request(hearth.url("app")).status == 200
    assert not may(hearth.within("default"), CONTROLLER, "list", "secrets")
