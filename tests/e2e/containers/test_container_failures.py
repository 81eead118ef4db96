"""A container that does not start says why."""

import pytest
from e2e.containers.boxes import Box, steps
from e2e.sandbox.users import require_root
from harness import apps, images, knative, wait_until, web

DEADLINE = {"serving.knative.dev/progress-deadline": "3s"}


def test_a_crash_gives_its_exit_code_and_last_output(users_box):
    condition = users_box.fail(steps("say=no database", "exit=5"))
    assert condition["reason"] == "ExitCode5"
    assert "user-container exited with status 5\nno database" in condition["message"]


@pytest.mark.parametrize("path", ["/dev/termination-log", "/var/why"])
def test_a_termination_message_stands_in_for_the_output(box, path):
    context = {"readOnlyRootFilesystem": True}
    words = ["say=noise", f"write={path}=last words", "exit=1"]
    message = box.fail(steps(*words, terminationMessagePath=path, securityContext=context))["message"]
    assert message.endswith("last words")
    assert "noise" not in message


def foreign_program() -> bytes:
    """With a number in its header that no machine has."""
    program = apps.program("server")
    return program[:18] + b"\xff\x7f" + program[20:4096]


@pytest.mark.parametrize(
    ("content", "mode", "command", "reason", "words"),
    [
        (b"", 0o755, "absent", "ExitCode127", '"absent" is not in its PATH, /bin'),
        (b"", 0o755, "/bin/absent", "ExitCode127", "is not in the image"),
        (b"#!/bin/bash\n", 0o755, "start", "ExitCode126", "needs the interpreter /bin/bash"),
        (b"#!/bin/server\n", 0o644, "start", "ExitCode126", "is not an executable file"),
        (b"echo\n", 0o755, "start", "ExitCode126", "nor a script that starts with #!"),
        (None, 0o755, "start", "ExitCode126", "is built for another machine"),
    ],
)
def test_a_command_that_cannot_run_is_explained(box, content, mode, command, reason, words):
    image = box.image(images.file("bin/start", foreign_program() if content is None else content, mode))
    condition = box.fail(knative.container(image, command=[command]))
    assert condition["reason"] == reason
    assert words in condition["message"]


@pytest.mark.parametrize(("command", "words"), [([], "has no entry point"), (["/a"], "is not in the image")])
def test_an_empty_image_is_explained(box, command, words):
    assert words in box.fail(knative.container(box.load(images.image()), command=command))["message"]


def test_root_is_refused_where_the_container_says_so(box):
    assert "runAsNonRoot" in box.fail(knative.container(securityContext={"runAsNonRoot": True}))["message"]


def test_a_change_of_user_works_under_root_and_otherwise_gets_a_remedy(users_box, container_user):
    if container_user.uid == 0:
        assert users_box.serve(steps("become=101")).do("self")["user"] == 101
    else:
        assert (
            "only one user; set securityContext.runAsUser" in users_box.fail(steps("become=101"))["message"]
        )


def test_a_user_is_not_looked_up_through_a_link_to_the_host(box, tmp_path):
    (tmp_path / "passwd").write_text("app:x:1000:1000::/:/bin/sh\n")
    image = box.image(images.symlink("etc/passwd", tmp_path / "passwd"), User="app")
    assert '"app", which its /etc/passwd does not list' in box.fail(knative.container(image))["message"]


def test_running_out_of_memory_at_the_start_is_named(box):
    require_root("be sure of having cgroups")
    condition = box.fail(steps("allocate=200", resources={"limits": {"memory": "32Mi"}}))
    assert "user-container passed its memory limit of 32 MiB" in condition["message"]


def test_a_port_that_never_opens_is_reported_early_and_fails_at_the_deadline(box):
    box.create(steps("say=serving on 3000", env={"LISTEN": ":3000"}), annotations=DEADLINE)
    message = box.says("nothing listens on port 8080. It listens on port 3000;")
    assert "listen on $PORT" in message and message.endswith("serving on 3000")
    box.says("after 3 s, the container user-container is not ready")
    assert box.condition()["reason"] == "ProgressDeadlineExceeded"


def test_an_init_container_is_named_when_it_fails(box):
    condition = box.fail(initContainers=[steps("say=cannot migrate", "exit=3", name="migrate")])
    assert "migrate exited with status 3\ncannot migrate" in condition["message"]


def test_an_init_container_is_named_while_it_is_late(box):
    box.create(initContainers=[steps("exit=0"), steps("idle", name="migrate")])
    box.says("the init container migrate has not finished")


def test_a_server_that_exits_ends_its_instance_and_the_next_request_gets_another(box):
    first = box.serve().do("self")["instance"]
    assert box.request("step", "exit=9").status in (500, 502)
    assert box.do("self")["instance"] != first
    assert web.get(box.url).text == "hello"


def test_without_namespaces_a_container_is_refused_with_the_remedy(make_server):
    hearth = make_server("--isolation=landlock")
    apps.load(hearth)
    assert "allow user namespaces" in Box(hearth, "refused").fail()["message"]


def test_the_log_has_the_cause_of_an_exit_and_no_line_twice(box):
    box.serve(steps("say=said once"))
    wait_until(lambda: "said once" in box.server.logs(box.name))
    box.request("step", "exit=9")
    log = wait_until(lambda: "exited with status 9" in (log := box.server.logs(box.name)) and log)
    assert "cannot connect" not in log
    # The next instance may have said it too by now.
    speakers = [line.split()[1] for line in log.splitlines() if line.endswith("said once")]
    assert len(set(speakers)) == len(speakers) and not any(it.endswith("hearth") for it in speakers)
    assert "said once" in box.server.run("describe", box.name).stdout


@pytest.mark.parametrize("fault", ["exit=5", "idle"])
def test_a_failed_start_shows_its_output_in_the_log_of_no_other_container(box, fault):
    serving = steps("say=from the web", fault, name="web", ports=[{"containerPort": 80}])
    side = steps(name="side", env={"LISTEN": ":81"})
    assert box.fail(serving, side, annotations=DEADLINE)["message"].endswith("from the web")
    assert "from the web" in box.log("web")
    assert "the container web" in box.log("side") and "from the web" not in box.log("side")
