"""An installation that keeps its artifacts in S3."""

import contextlib
import os
import socket
import subprocess

import pytest
from e2e.builds.sources import literal, script
from harness import manifests, wait_until, web

LOGIN = {"AWS_ACCESS_KEY_ID": "tests", "AWS_SECRET_ACCESS_KEY": "tests"}
PORTS = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]


@pytest.fixture
def endpoint(gatehouse, tmp_path):
    """Of SeaweedFS, on the node's address. The first write makes a bucket."""
    host = gatehouse.host
    # It cannot be asked to choose its ports.
    with contextlib.ExitStack() as held:
        ports = {flag: held.enter_context(socket.create_server((host, 0))).getsockname()[1] for flag in PORTS}
    command = [
        *(os.environ["WEED"], "server", "-s3", "-dir=.", f"-ip={host}", "-master.telemetry=false"),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0"),
        *("-master.electionTimeout=1s", "-volume.max=100", "-volume.minFreeSpace=0"),
        *(f"-{flag}={port}" for flag, port in ports.items()),
    ]
    url = f"http://{host}:{ports['s3.port']}"

    def answers() -> bool:
        with contextlib.suppress(OSError):
            return bool(web.request(url))
        return False

    with subprocess.Popen(command, cwd=tmp_path, env=LOGIN) as process:
        try:
            wait_until(answers)
            yield url
        finally:
            process.kill()


@pytest.mark.disruptive
def test_a_controller_with_an_empty_disk_serves_what_was_built(hearth, name, endpoint):
    hearth.system.create(manifests.secret("bucket", **LOGIN))
    hearth.install("--s3-bucket=code", f"--s3-endpoint={endpoint}", "--s3-secret=bucket", "--s3-prefix=a/b")
    environment, package, *rest = manifests.routed_function(name, "python", "")
    environment["spec"]["builder"] = {"image": "ghcr.io/fission/python-builder"}
    # A second build would give another answer.
    files = script("cat /proc/sys/kernel/random/uuid >made")
    package["spec"] = {"environment": {"name": name}, "source": literal(files), "buildcmd": "./build.sh"}
    hearth.apply(environment, package, *rest)
    url = f"{hearth.gateway}/{name}"
    built = web.get(url).text

    controller = hearth.controller()
    assert not [it for it in controller.manifest["spec"]["volumes"] if "persistentVolumeClaim" in it]
    controller.delete()
    wait_until(lambda: not controller.exists())
    hearth.await_installation()
    hearth.apply(manifests.function("later", name, name), manifests.trigger(f"later-{name}", "later"))
    assert web.get(f"{hearth.gateway}/later-{name}").text == built == web.get(url).text
