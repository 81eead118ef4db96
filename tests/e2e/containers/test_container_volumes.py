"""Volumes, and the containers that share them."""

import base64

import pytest
from e2e.containers.boxes import Box, mount, steps
from e2e.sandbox.probes import canary
from harness import apps, images, knative, wait_until, web
from harness.kubernetes import CORE

SERVING = {"ports": [{"containerPort": 8080}]}


def create(box: Box, plural: str, kind: str, **fields) -> None:
    metadata = {"name": box.name}
    box.api.call(
        "POST", f"{CORE}/{plural}", {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}
    )


def claim(box: Box) -> dict:
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Mi"}}}
    create(box, "persistentvolumeclaims", "PersistentVolumeClaim", spec=spec)
    return {"name": "kept", "persistentVolumeClaim": {"claimName": box.name}}


def scratch_files(box: Box, name: str) -> list:
    return list((box.server.data_dir / "state/instances").glob(f"*/*/*/{name}"))


def test_a_secret_is_read_only_has_its_modes_and_is_never_on_disk(users_box):
    box, password = users_box, canary()
    create(box, "secrets", "Secret", data={"password": base64.b64encode(password.encode()).decode()})
    items = [{"key": "password", "path": "db/password", "mode": 0o400}]
    volumes = [
        {"name": "secret", "secret": {"secretName": box.name, "items": items}},
        {"name": "inner", "emptyDir": {}},
    ]
    mounts = [
        mount("inner", "/secret/inner"),
        mount("secret", "/secret"),
        mount("secret", "/bin/password", subPath="db/password"),
    ]
    box.serve(steps(volumeMounts=mounts, securityContext={"runAsUser": 7}), volumes=volumes)
    assert box.do("read", "/secret/db/password") == box.do("read", "/bin/password") == password
    assert box.do("stat", "/secret/db/password")["mode"] == "-r--------"
    assert "read-only" in box.error("write", "/secret/new")
    box.do("write", "/secret/inner/new")
    assert "/secret tmpfs" in box.do("read", "/proc/mounts")


@pytest.mark.parametrize("medium", ["", "Memory"])
def test_init_containers_run_in_turn_and_sidecars_share_volumes_and_loopback(users_box, medium):
    shared = {"volumeMounts": [mount("shared", "/shared")]}
    init = [steps(f"write=/shared/order={turn}", "exit=0", **shared) for turn in "12"]
    env = {"LISTEN": "127.0.0.1:9000", "GREETING": "sidecar"}
    sidecar = steps("write=/shared/order=3", "say=beside", name="sidecar", env=env, **shared)
    volumes = [{"name": "shared", "emptyDir": {"medium": medium}}]
    box = users_box.serve(
        steps(name="main", **SERVING, **shared), sidecar, initContainers=init, volumes=volumes
    )
    wait_until(lambda: web.request(f"{box.url}/fetch?url=http://localhost:9000").text == "sidecar")
    assert box.do("read", "/shared/order") == "123"
    wait_until(lambda: "beside" in box.log("sidecar"))
    assert "beside" not in box.log("main")


def test_a_volume_in_memory_is_full_at_its_limit(box):
    volumes = [{"name": "small", "emptyDir": {"medium": "Memory", "sizeLimit": "2Mi"}}]
    box.serve(steps(volumeMounts=[mount("small", "/small")]), volumes=volumes)
    assert "no space left" in box.error("fill", "/small/file", 3)


def test_a_volume_on_disk_beyond_its_limit_ends_the_instance(box):
    volumes = [{"name": "small", "emptyDir": {"sizeLimit": "2Mi"}}]
    [process] = box.serve(steps(volumeMounts=[mount("small", "/small")]), volumes=volumes).processes()
    box.request("fill", "/small/file", 3)
    wait_until(lambda: not process.is_alive())
    wait_until(lambda: "small passed its sizeLimit" in box.server.logs(box.name))


def test_a_scratch_volume_goes_with_its_instance_whatever_its_modes(users_box):
    box = users_box.serve(
        steps(volumeMounts=[mount("own", "/own")]), volumes=[{"name": "own", "emptyDir": {}}]
    )
    box.do("folder", f"/own/{box.name}/inner")
    box.do("lock", f"/own/{box.name}")
    [locked] = scratch_files(box, box.name)
    box.delete()
    wait_until(lambda: not locked.parent.parent.exists())


def test_a_claim_outlasts_its_instances_and_goes_when_it_is_deleted(users_box):
    box = users_box
    mounts = [mount("kept", "/data", subPath="a/b"), mount("kept", "/all", readOnly=True)]
    box.serve(steps(volumeMounts=mounts), volumes=[claim(box)]).do("write", "/data/note", "kept")
    box.request("step", "exit=0")
    assert box.do("read", "/all/a/b/note") == "kept"
    assert "read-only" in box.error("write", "/all/new")

    folder = box.server.data_dir / "state/claims/default" / box.name
    assert (folder / "a/b/note").read_text() == "kept"
    box.delete()
    box.api.call("DELETE", f"{CORE}/persistentvolumeclaims/{box.name}")
    wait_until(lambda: not folder.exists())


def test_links_in_an_image_or_a_volume_never_lead_to_the_host(users_box):
    box, outside = users_box, users_box.server.home
    before = sorted(outside.iterdir())
    links = [images.symlink(place, outside) for place in ["etc", "data", "work", "dev", "proc", "tmp"]]
    image = box.image(*links, images.symlink("why", outside / "canary"), WorkingDir="/work/new")
    mounts = [mount("kept", "/data/all"), mount("kept", "/part", subPath="way/in")]
    container = knative.container(image, volumeMounts=mounts, terminationMessagePath="/why")
    folder = box.server.data_dir / "state/claims/default" / box.name
    folder.mkdir(parents=True)
    folder.chmod(0o777)
    (folder / "way").symlink_to(outside)

    box.serve(container, volumes=[claim(box)]).do("write", "/part/note", "inside")
    assert (folder / outside.relative_to("/") / "in/note").read_text() == "inside"
    assert "nameserver" in box.do("read", "/etc/resolv.conf")
    assert box.do("read", "/why") == ""
    assert sorted(outside.iterdir()) == before


def test_files_under_var_log_reach_the_log_when_that_is_turned_on(make_server, name):
    hearth = make_server()
    knative.configure(hearth, "observability", {"logging.enable-var-log-collection": "true"})
    apps.load(hearth)
    box = Box(hearth, name)
    image = box.image(images.folder("var/log/app"))
    box.serve(steps("write=/var/log/app/start.log=at the start\n", image=image))
    wait_until(lambda: "at the start" in box.log())
    box.do("folder", "/var/log/new/deep")
    for line in ["first", "second"]:
        box.do("write", "/var/log/new/deep/later.log", f"{line}\n")
        wait_until(lambda line=line: line in box.log())
    assert box.log().count("first") == 1
    box.delete()
    wait_until(lambda: not list((hearth.data_dir / "state/instances").glob("*/*")))
