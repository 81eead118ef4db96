"""After `kill -9` nothing is left running, and nothing that was acknowledged is lost."""

import contextlib
import http.client
import itertools
import os
import random
import threading
from pathlib import Path

from e2e.probe import source
from harness import REPOSITORY, manifests, wait_until, web, write_files
from harness.kubernetes import CORE, FISSION

WITH_A_CHILD = {
    "python": "import subprocess\nsubprocess.Popen(['sleep', '3600'], start_new_session=True)\n",
    "node": "require('child_process').spawn('sleep', ['3600'], { detached: true, stdio: 'ignore' });\n",
}


def cgroups_of(pid: int) -> list[str]:
    return [folder for folder, _, _ in os.walk("/sys/fs/cgroup") if folder.endswith(f"/hearth-{pid}")]


def test_no_process_cgroup_or_mount_is_left(private_probe, gate):
    probe, server = private_probe, private_probe.server
    probe.apply(code=source(probe.language) + WITH_A_CHILD[probe.language]).hold(gate)
    gate.arrival()
    probe.connect().send("/spin")
    probe.wait_for(inFlight=2)
    descendants = server.descendants()
    assert any(process.command == "sleep 3600" for process in descendants)
    assert cgroups_of(server.process.pid) or "cgroup" in server.stderr()
    server.kill()
    wait_until(lambda: not any(process.is_alive() for process in descendants))
    wait_until(lambda: not cgroups_of(server.process.pid))
    assert str(server.folder) not in Path("/proc/self/mountinfo").read_text()


def test_a_restart_serves_all_that_was_deployed_and_nothing_that_was_deleted(private_probe, tmp_path):
    probe, server = private_probe, private_probe.server
    bulk = random.Random(0).randbytes(1 << 20)
    server.deploy(write_files(tmp_path / "uploaded", {"main.py": "def main(): return 'large'", "bulk": bulk}))
    server.deploy(REPOSITORY / "examples/hello")
    server.run("delete", "hello")
    mounted = {"secrets": [{"name": "kept"}]}
    probe.apply(manifests.secret("kept", key="value"), **mounted).apply(version="second", **mounted)
    token = server.kubernetes().token
    server.kill()
    server.start()
    seen = probe.get("/file", path="/secrets/default/kept/key")
    assert (seen["version"], seen["content"]) == ("second", "value")
    assert web.get(f"{server.gateway}/uploaded").text == "large"
    assert web.request(f"{server.gateway}/hello").status == 404
    assert server.kubernetes().token == token


def test_objects_that_were_acknowledged_but_not_yet_loaded_serve_after_a_restart(private_probe):
    probe, server = private_probe, private_probe.server
    for item in probe.objects():
        server.kubernetes().call("POST", f"{FISSION}/{item['kind'].lower()}s", item)
    server.kill()
    server.start()
    probe.wait_for(ready=True)
    assert probe.get()["version"] == "first"


def test_a_crash_in_the_middle_of_writes_loses_none_that_was_acknowledged(make_server):
    server = make_server()
    api, numbers, acknowledged = server.kubernetes(), itertools.count(), []

    def write_until_the_crash():
        with contextlib.suppress(OSError, http.client.HTTPException):
            for number in numbers:
                api.call("POST", f"{CORE}/configmaps", manifests.config_map(f"map-{number}"))
                acknowledged.append(f"map-{number}")

    writers = [threading.Thread(target=write_until_the_crash) for _ in range(4)]
    for writer in writers:
        writer.start()
    wait_until(lambda: len(acknowledged) >= 40)
    server.kill()
    for writer in writers:
        writer.join()
    assert set(acknowledged) <= set(server.start().kubernetes().names(f"{CORE}/configmaps"))
