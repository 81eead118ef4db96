"""What the commands do only on a cluster. What they do anywhere is tested in `e2e`."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import apps, manifests, web
from harness.cluster import SYSTEM, Cluster
from harness.paths import zipped
from harness.server import COMMAND_TIMEOUT

# The requests of Fission's CLI for a large archive and for `fn test`.
LIKE_FISSION = """
import base64, json, os, sys, urllib.request
from urllib.parse import urlsplit
call = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
if sys.argv[1] == "test":
    print(call(os.environ["FISSION_ROUTER_URL"] + sys.argv[2]).read().decode())
    sys.exit(7)
login, _, host = urlsplit(os.environ["FISSION_STORAGESVC_URL"]).netloc.rpartition("@")
head = b'--edge\\r\\nContent-Disposition: form-data; name="uploadfile"; filename="a.zip"\\r\\n\\r\\n'
body = head + open(sys.argv[2], "rb").read() + b"\\r\\n--edge--\\r\\n"
headers = {"Content-Type": "multipart/form-data; boundary=edge"}
headers["Authorization"] = "Basic " + base64.b64encode(login.encode()).decode()
print(json.load(call(urllib.request.Request(f"http://{host}/v1/archive", body, headers)))["id"])
"""


def run(hearth: Cluster, *args: str | Path, **env: str) -> subprocess.CompletedProcess:
    """With no flag but the given ones."""
    command = [hearth.binary, *args]
    return subprocess.run(
        command, env=hearth.env | env, capture_output=True, text=True, timeout=COMMAND_TIMEOUT
    )


@pytest.fixture
def contexts(hearth, tmp_path) -> Path:
    """A kubeconfig whose current context has no permission. `admin` has all, and the test's namespace."""
    config = json.loads(
        hearth.kubectl("config", "view", "--raw", "--output=json", f"--kubeconfig={hearth.kubeconfig}").stdout
    )
    hearth.kubectl("create", "serviceaccount", "nobody")
    tokens = {
        "nobody": hearth.kubectl("create", "token", "nobody").stdout.strip(),
        "expired": "no-longer-good",
    }
    config["users"] += [{"name": user, "user": {"token": token}} for user, token in tokens.items()]
    config["contexts"] = [
        {"name": name, "context": {"cluster": "test", "user": user, "namespace": hearth.namespace}}
        for name, user in (("admin", "test"), ("nobody", "nobody"), ("expired", "expired"))
    ]
    path = tmp_path / "kubeconfig"
    path.write_text(json.dumps(config | {"current-context": "nobody"}))
    return path


def test_only_a_flag_leads_to_a_cluster_and_the_kubeconfig_stays_as_it_is(hearth, name, contexts, tmp_path):
    before, code = contexts.read_bytes(), tmp_path / f"{name}.py"
    code.write_text("def main(): return 'from a cluster'")
    outside = {"KUBECONFIG": str(contexts), "HEARTH_DATA_DIR": str(tmp_path / "data")}
    assert "no hearth server is running" in run(hearth, "list", **outside).stderr

    deployed = run(hearth, "deploy", "--context=admin", code, **outside)
    assert deployed.returncode == 0, deployed.stderr
    # The URL as it is printed, and in the context's namespace.
    assert web.get(deployed.stdout.strip()).text == "from a cluster"
    assert hearth.function(name)["url"] == deployed.stdout.strip()
    shown = run(
        hearth, "env", "--context=admin", "--", "kubectl", "get", "functions", "--output=name", **outside
    )
    assert shown.stdout.split() == [f"function.fission.io/{name}"]
    assert "not the current one" in run(hearth, "env", "--context=admin", **outside).stderr
    assert contexts.read_bytes() == before


def test_what_stands_in_a_command_s_way_is_named(hearth, contexts):
    def error(*args: str) -> str:
        result = run(hearth, f"--kubeconfig={contexts}", *args)
        assert (result.returncode, result.stdout) == (1, "")
        return result.stderr

    assert "admin, nobody, expired" in error("list", "--context=prod")
    assert "does not accept the credentials" in error("list", "--context=expired")
    refused = error("list")
    assert f'cannot get resource "configmaps" in API group "" in the namespace "{SYSTEM}"' in refused
    assert "ask the cluster's administrator" in refused
    assert "its nodes pull and hold them" in error("image", "list", "--context=admin")
    assert "hearth install" in error("up")


def test_an_image_is_deployed_described_invoked_and_deleted(hearth):
    deploy = [
        "deploy",
        "--image",
        apps.SERVER_IMAGE,
        "--name=app",
        "--env=GREETING=hello",
        "--env=LISTEN=:3000",
    ]
    guessed = hearth.run(*deploy, check=False)
    assert guessed.returncode == 1 and "again with --port 3000" in guessed.stderr, guessed.stderr
    assert hearth.run(*deploy, "--port=3000").stdout.strip() == hearth.url("app")
    assert hearth.run("invoke", "app").stdout == "hello"
    assert apps.SERVER_IMAGE in hearth.run("describe", "app").stdout
    assert "unchanged" in hearth.run(*deploy).stderr
    hearth.run("delete", "app")
    assert hearth.items("ksvc") == []


def test_manifests_are_judged_by_the_cluster_s_rules(hearth, name, tmp_path):
    def with_pod(**fields) -> dict:
        runtime = {"image": manifests.IMAGES["python"], "podspec": {"containers": [], **fields}}
        return manifests.environment(name, "python", poolsize=0, runtime=runtime)

    path = tmp_path / "placed.json"
    path.write_text(json.dumps(with_pod(nodeSelector={"kubernetes.io/os": "linux"})))
    assert "nodeSelector" in run(hearth, "check", path).stdout
    assert "nodeSelector" not in hearth.run("check", path).stdout
    assert "nodeSelector" not in hearth.run("apply", path).stderr
    refused = hearth.apply(with_pod(hostNetwork=True), check=False)
    assert refused.returncode == 1
    assert "nothing was applied" in refused.stderr and "hostNetwork" in refused.stderr


def test_fission_s_cli_uploads_and_tests_through_forwarded_ports(hearth, name, tmp_path):
    archive = tmp_path / "large.zip"
    archive.write_bytes(zipped({"main.py": "def main(): return 'large'", "ballast": os.urandom(3 << 20)}))
    stored = hearth.run("env", "--", sys.executable, "-c", LIKE_FISSION, "upload", archive).stdout.strip()
    assert stored == hashlib.sha256(archive.read_bytes()).hexdigest()

    services = hearth.kubernetes().call("GET", "/api/v1/services?labelSelector=application%3Dfission-storage")
    [service] = (item["metadata"] for item in services["items"])
    package = manifests.package(name, name, "")
    url = f"http://{service['name']}.{service['namespace']}/v1/archive?id={stored}"
    package["spec"]["deployment"] = {"type": "url", "url": url}
    hearth.apply(
        manifests.environment(name, "python"), package, manifests.function(name, name, entrypoint="main.main")
    )
    path = f"/fission-function/{hearth.namespace}/{name}"
    tested = hearth.run("env", "--", sys.executable, "-c", LIKE_FISSION, "test", path, check=False)
    assert (tested.returncode, tested.stdout) == (7, "large\n"), tested.stderr


def test_applying_again_retries_a_failed_package_and_keeps_what_the_cluster_filled_in(hearth, name):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Pi"}}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}
    package = manifests.package(name, name, {"main.py": ""})
    package["spec"]["source"] = package["spec"].pop("deployment")
    objects = claim, manifests.environment(name, "python", poolsize=0), package

    first, second = (hearth.apply(*objects, check=False) for _ in range(2))
    assert (first.returncode, second.returncode) == (1, 1)
    assert first.stderr.partition("error:")[2] == second.stderr.partition("error:")[2]
    assert f"Package {hearth.namespace}/{name} configured" in second.stderr
    assert f"PersistentVolumeClaim {hearth.namespace}/{name} unchanged" in second.stderr
