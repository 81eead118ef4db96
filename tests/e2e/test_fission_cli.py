"""Makes the requests that Fission's CLI makes, with nothing but what `hearth env` prints."""

import base64
import hashlib
import json
import os
import subprocess
from urllib.parse import urlencode, urlsplit

import pytest
from harness import Server, manifests, wait_until, web
from harness.kubernetes import CORE, FISSION
from harness.paths import zipped


def exported(server: Server, *flags: str) -> dict[str, str]:
    script = server.run("env", *flags).stdout
    shell = subprocess.run(
        ["sh", "-c", 'eval "$1"; env -0', "sh", script], env={}, capture_output=True, text=True
    )
    assert (shell.returncode, shell.stderr) == (0, "")
    return dict(entry.split("=", 1) for entry in shell.stdout.split("\0") if entry)


class Storage:
    """Like Go's HTTP client, it turns the login in a URL into a header."""

    def __init__(self, server: Server):
        login, _, host = urlsplit(exported(server)["FISSION_STORAGESVC_URL"]).netloc.rpartition("@")
        self.url, self.password = f"http://{host}/v1/archive", login.partition(":")[2]
        self.headers = {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}

    def request(self, method: str, archive: str | None = None) -> web.Reply:
        return web.request(
            self.url + ("" if archive is None else f"?id={archive}"), method, headers=self.headers
        )

    def upload(self, content: bytes) -> str:
        head = b'--edge\r\nContent-Disposition: form-data; name="uploadfile"; filename="/tmp/a.zip"\r\n\r\n'
        headers = {"Content-Type": "multipart/form-data; boundary=edge", "X-File-Size": str(len(content))}
        body = head + content + b"\r\n--edge--\r\n"
        return web.get(self.url, method="POST", body=body, headers=headers | self.headers).json()["id"]


@pytest.fixture
def storage(server) -> Storage:
    return Storage(server)


def large_archive(reply: str) -> bytes:
    return zipped({"main.py": f"def main(): return {reply!r}", "ballast": os.urandom(300 << 10)})


def uploaded_package(server: Server, storage: Storage, name: str, content: bytes) -> dict:
    archive = storage.upload(content)
    assert storage.request("HEAD", archive).headers["X-FISSION-STORAGETYPE"] == "local"
    services = server.kubernetes().call("GET", "/api/v1/services?labelSelector=application%3Dfission-storage")
    [service] = (item["metadata"] for item in services["items"])
    package = manifests.package(name, name, "")
    package["spec"]["deployment"] = {
        "type": "url",
        "url": f"http://{service['name']}.{service['namespace']}/v1/archive?id={archive}",
        "checksum": {"type": "sha256", "sum": hashlib.sha256(content).hexdigest()},
    }
    return package


def test_env_survives_a_shell_whatever_the_folder_is_called(make_server, tmp_path):
    folder = tmp_path / "it's a $HOME `id` \\ folder"
    folder.mkdir()
    server = make_server(folder=folder)
    variables = exported(server, "-n", "team")
    assert variables["KUBECONFIG"] == str(server.data_dir / "kubeconfig")
    assert variables["FISSION_ROUTER_URL"] == server.internal
    assert variables["FISSION_DEFAULT_NAMESPACE"] == "team"
    assert server.kubernetes().token not in json.dumps(variables)
    server.stop()
    refused = server.run("env", check=False)
    assert (refused.returncode, refused.stdout) == (1, "")


def test_an_archive_is_uploaded_listed_downloaded_and_deleted(storage):
    content = os.urandom(1000)
    archive = storage.upload(content)
    assert archive in storage.request("GET").json()
    assert storage.request("GET", archive).body == content
    assert storage.request("DELETE", archive).status == 200
    assert archive not in storage.request("GET").json()
    assert [storage.request(method, archive).status for method in ("GET", "HEAD", "DELETE")] == [404] * 3
    assert [storage.request("DELETE", bad).status for bad in (None, "", "../objects.sqlite")] == [400] * 3


def test_the_storage_login_is_needed_and_opens_nothing_else(server, storage):
    archive = storage.upload(os.urandom(10))
    wrong = {"Authorization": "Basic " + base64.b64encode(b"storage:wrong").decode()}
    for headers in {}, wrong:
        for method in "GET", "HEAD", "POST", "DELETE":
            assert web.request(f"{storage.url}?id={archive}", method, headers=headers).status == 401
    assert web.request(f"{server.gateway}/v1/archive?id={archive}", headers=storage.headers).status == 404
    for headers in storage.headers, {"Authorization": f"Bearer {storage.password}"}:
        assert web.request(f"{server.internal}/hearth/v1/targets", headers=headers).status == 401
        assert (
            web.request(f"{server.api}/version", tls=server.kubernetes().tls, headers=headers).status == 401
        )


def test_a_large_archive_serves_and_cannot_be_deleted_while_it_is_needed(server, storage, name):
    first = large_archive("first")
    archive = hashlib.sha256(first).hexdigest()
    package = uploaded_package(server, storage, name, first)
    server.apply(manifests.environment(name, "python", poolsize=0), package)
    refusal = storage.request("DELETE", archive)
    assert refusal.status == 409 and name in refusal.text

    server.apply(manifests.function(name, name))
    url = f"{exported(server)['FISSION_ROUTER_URL']}/fission-function/{name}"
    api = server.kubernetes()
    api.call("DELETE", f"{FISSION}/packages/{name}")
    assert storage.request("DELETE", archive).status == 409
    assert web.get(url).text == "first"

    api.call("DELETE", f"{FISSION}/functions/{name}")
    wait_until(lambda: storage.request("DELETE", archive).status == 200)


@pytest.mark.parametrize("namespace", ["", "default"], ids=["implied", "named"])
def test_function_log_finds_the_lines_after_scale_to_zero(server, name, namespace):
    objects = manifests.routed_function(
        name, "python", "def main(): print('heard'); return ''", idletimeout=0
    )
    objects[2]["spec"]["environment"]["namespace"] = namespace
    server.apply(*objects)
    web.get(f"{server.gateway}/{name}")
    api = server.kubernetes()
    uid = api.call("GET", f"{FISSION}/functions/{name}")["metadata"]["uid"]
    selector = {"labelSelector": f"functionUid={uid},environmentName={name},environmentNamespace={namespace}"}
    wait_until(lambda: api.names(f"{CORE}/pods?{urlencode(selector)}") == [f"{name}-idle"])
    query = {"container": name, "sinceTime": "1970-01-01T00:00:00Z", "tailLines": 20}
    assert api.request("GET", f"{CORE}/pods/{name}-idle/log?{urlencode(query)}").text == "heard\n"
    server.run("delete", name)


def test_function_update_may_miss_a_status_but_nothing_else(server, name):
    url = server.serve(name, "python", "def main(): return 'first'")
    api, path = server.kubernetes(), f"{FISSION}/functions/{name}"
    read = api.call("GET", path)
    package = manifests.package(name, name, "def main(): return 'second'")
    api.call("PATCH", f"{FISSION}/packages/{name}", package)
    wait_until(lambda: web.get(url).text == "second")
    wait_until(lambda: api.call("GET", path)["status"] != read["status"])
    assert api.request("PUT", f"{path}/status", read).status == 409

    read["spec"]["functionTimeout"] = 7
    written = api.call("PUT", path, read)
    assert written["spec"]["functionTimeout"] == 7
    wait_until(lambda: api.ready_condition(path)["observedGeneration"] == written["metadata"]["generation"])
    assert api.request("PUT", path, read).status == 409
    api.call("PATCH", path, {"metadata": {"labels": {"team": "a"}}})
    api.call("PATCH", f"{path}/status", {"status": {"observedGeneration": 0}})
    assert api.request("PUT", path, written).status == 409
    server.run("delete", name)


def test_check_and_version_find_what_they_look_for(server):
    api, variables = server.kubernetes(), exported(server)
    scope = f"namespaces/{variables['FISSION_NAMESPACE']}"
    for component in "executor", "router", "storagesvc", "webhook":
        status = api.call("GET", f"/apis/apps/v1/{scope}/deployments/{component}")["status"]
        assert (status["replicas"], status["unavailableReplicas"]) == (1, 0)
        api.call("GET", f"/api/v1/{scope}/services/{component.replace('webhook', 'webhook-service')}")
    # Any other answer makes the CLI give up before it reaches the storage API.
    assert api.request("GET", f"/api/v1/{scope}/secrets/fission-internal-auth").status == 404
    assert "hearth" in web.get(f"{variables['FISSION_ROUTER_URL']}/_version").json()["Build"]["Version"]
