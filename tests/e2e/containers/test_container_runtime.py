"""What a container finds around it, whoever runs hearth."""

import os
import re
from pathlib import Path

import pytest
from e2e.containers.boxes import Box, steps
from e2e.sandbox.users import require_root
from harness import apps, images, knative, wait_until, web

USERS = images.file("etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:1000:50::/home/app:/bin/sh\n")


@pytest.fixture(scope="module")
def plain(users_server):
    box = Box(users_server, "plain").serve()
    yield box
    box.delete()


def mounts(box: Box) -> dict[str, tuple[str, list[str]]]:
    lines = map(str.split, box.do("read", "/proc/mounts").splitlines())
    return {place: (kind, options.split(",")) for _, place, kind, options, *_ in lines}


def test_it_does_not_preempt_the_gateway(plain):
    assert {os.sched_getscheduler(it.pid) for it in plain.processes()} == {os.SCHED_BATCH}


def test_it_is_process_1_with_its_own_name_and_no_input(plain):
    own = plain.do("self")
    assert (own["pid"], own["user"], own["folder"], own["input"]) == (1, 0, "/", "")
    assert own["hostname"].startswith(f"{plain.revision}-")
    assert plain.do("read", "/etc/hostname") == own["hostname"] + "\n"
    assert plain.env() == {
        "PATH": "/bin",
        "HOME": "/",
        "HOSTNAME": own["hostname"],
        "PORT": "8080",
        "K_SERVICE": "plain",
        "K_CONFIGURATION": "plain",
        "K_REVISION": plain.revision,
    }
    assert web.get(f"{plain.url}/fetch?url=http://{own['hostname']}:8080").text == "hello"


def test_the_files_of_the_runtime_contract_are_there(plain):
    for device in ["full", "null", "ptmx", "random", "tty", "urandom", "zero"]:
        assert plain.do("stat", f"/dev/{device}")["mode"] == "Dcrw-rw-rw-"
    for link, end in {"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"}.items():
        assert plain.do("stat", f"/dev/{link}")["link"] == f"/proc/self/fd{end}"
    for path in ["/dev/ptmx", "/dev/null", "/dev/stdout", "/dev/shm/a", "/tmp/a", "/bin/a"]:
        plain.do("write", path, "")
    assert plain.do("stat", "/tmp")["mode"] == "dtrwxrwxrwx"
    assert plain.do("stat", "/etc/resolv.conf")["mode"] == "-rw-r--r--"
    assert "no such file" in plain.error("stat", "/dev/console")


@pytest.mark.parametrize("user", [0, 65532])
def test_its_output_can_be_opened_again_in_any_mode(users_box, user):
    users_box.serve(knative.container(securityContext={"runAsUser": user}))
    for device in ["/dev/stdout", "/dev/stderr"]:
        for flags in [os.O_RDONLY | os.O_APPEND, os.O_RDWR, os.O_WRONLY | os.O_CREAT | os.O_TRUNC]:
            users_box.do("open", device, flags)
        users_box.do("write", device, f"through {device}\n")
    wait_until(lambda: "through /dev/stdout\nthrough /dev/stderr\n" in users_box.log())


def test_the_kernels_settings_are_read_only_and_its_secrets_masked(plain):
    found = mounts(plain)
    assert found["/proc/sys"][0] == "proc"
    for place in ["/proc/sys", "/sys", "/sys/fs/cgroup"]:
        assert "ro" in found[place][1]
    assert plain.error("write", "/proc/sys/kernel/hostname", "other")
    assert plain.do("read", "/proc/interrupts") == ""


def test_its_root_is_nobody_on_the_host_and_cannot_become_more(plain):
    [process] = plain.processes()
    assert "0" not in re.search(r"^Uid:(.*)", process.read("status"), re.MULTILINE)[1].split()
    assert sorted(it.name for it in Path(f"/proc/{process.pid}/fd").iterdir() if it.is_dir()) == []
    assert "Seccomp:\t2" in process.read("status")
    assert plain.error("unshare")
    for canary in plain.server.canary_files:
        assert "no such file" in plain.error("read", canary)


@pytest.mark.parametrize(
    ("image_user", "context", "expected"),
    [
        ("65532", {}, (65532, 0, "/")),
        ("app", {}, (1000, 50, "/home/app")),
        ("app", {"runAsUser": 2020, "runAsGroup": 7, "runAsNonRoot": True}, (2020, 7, "/")),
    ],
)
def test_the_user_is_the_containers_or_else_the_images(users_box, image_user, context, expected):
    image = users_box.image(USERS, images.file("private", "mine", 0o600), User=image_user)
    own = users_box.serve(knative.container(image, securityContext=context)).do("self")
    assert (own["user"], own["group"], users_box.env()["HOME"]) == expected
    assert users_box.do("read", "/private") == "mine"


def test_command_folder_and_variables_are_laid_over_the_images(box):
    image = box.image(Env=["PATH=/nowhere:/bin", "A=image", "B=image"], Cmd=["dropped"], WorkingDir="/image")
    large = "x" * 100_000
    env = {"B": "own", "LARGE_1": large, "LARGE_2": large}
    box.serve(
        knative.container(image, env, command=["server", "one"], args=["two"], workingDir="/new/folder")
    )
    own = box.do("self")
    assert (own["args"], own["folder"]) == (["server", "one", "two"], "/new/folder")
    assert box.env().items() >= {"A": "image", **env}.items()


def test_a_server_on_loopback_and_a_low_port_is_reached(users_box):
    container = knative.container(env={"LISTEN": "127.0.0.1:80"}, ports=[{"containerPort": 80}])
    assert web.get(users_box.serve(container).url).text == "hello"


def test_its_port_is_its_own_even_if_that_is_a_host_port(box, gatehouse):
    assert (
        web.get(box.serve(knative.container(ports=[{"containerPort": gatehouse.port}])).url).text == "hello"
    )


def test_an_image_may_have_as_many_layers_as_can_be_stored(users_box):
    layers = [images.tar(images.file("top", str(n)), images.file(f"only-{n}")) for n in range(126)]
    image = users_box.load(apps.image("server", *layers, images.tar(images.file(".wh.only-7"))))
    users_box.serve(knative.container(image))
    assert (users_box.do("read", "/top"), users_box.do("read", "/only-0")) == ("125", "")
    assert "no such file" in users_box.error("read", "/only-7")


def test_a_read_only_root_leaves_tmp_writable(users_box):
    users_box.serve(knative.container(securityContext={"readOnlyRootFilesystem": True}))
    assert "read-only" in users_box.error("write", "/bin/a")
    users_box.do("write", "/tmp/a")


def test_what_one_instance_writes_no_other_sees(plain, users_box):
    plain.do("write", "/bin/left", "behind")
    assert "no such file" in users_box.serve().error("read", "/bin/left")


def test_it_reads_its_own_limits_and_cannot_change_them(box):
    require_root("be sure of having cgroups")
    resources = {"limits": {"cpu": "1", "memory": "128Mi"}, "requests": {"cpu": "125m"}}
    box.serve(knative.container(resources=resources))
    expected = {"memory.max": "134217728", "cpu.max": "100000 100000", "cpu.weight": "12"}
    if mounts(box)["/sys/fs/cgroup"][0] != "cgroup2":
        expected = {
            "memory/memory.limit_in_bytes": "134217728",
            "cpu/cpu.cfs_quota_us": "100000",
            "cpu/cpu.shares": "128",
        }
    for file, value in expected.items():
        assert box.do("read", f"/sys/fs/cgroup/{file}").strip() == value
        assert box.error("write", f"/sys/fs/cgroup/{file}", "9")


@pytest.mark.parametrize("excess", [("step", "allocate=200"), ("fill", "/big", 200)], ids=["heap", "files"])
def test_passing_the_memory_limit_is_named_as_such(box, excess):
    require_root("be sure of having cgroups")
    box.serve(steps(resources={"limits": {"memory": "64Mi"}})).do("step", "allocate=16")
    reply = box.request(*excess)
    assert (reply.status, reply.json()["reason"]) == (502, "out_of_memory")
    assert "memory limit" in reply.json()["message"]
    wait_until(lambda: "user-container passed its memory limit of 64 MiB" in box.server.logs(box.name))
    assert web.get(box.url).text == "hello"


def test_without_a_limit_the_writable_layer_is_still_bounded(plain):
    assert "size=524288k" in mounts(plain)["/dev"][1]
