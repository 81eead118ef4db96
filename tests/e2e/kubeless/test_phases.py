"""Runtimes that run on the images of a user's catalogue."""

import pytest
from harness import apps, manifests, phases, wait_until
from harness.kubeless import Home, deployment, function, returning
from harness.phases import TOOLS_IMAGE, box, entry, offer, serving, step
from harness.registry import Registry, pull_secret

TOKEN = "a-token-that-no-log-may-show"
SECRET_FILE = "/var/run/secrets/kubeless.io/login.token/value"
# Differs in every run of a phase.
STAMP = "cat /proc/sys/kernel/random/uuid > stamp"
INSTALL = f"""
    cat $KUBELESS_DEPS_FILE > installed && cat {SECRET_FILE} && echo
    test "$$(cat {SECRET_FILE})" = "$WANTED" && echo granted > access
"""
COMPILE = f"""
    echo "$KUBELESS_FUNC_NAME $(OUT) $OWN $PWD $$(id -u)" '$$(OUT) $(UNKNOWN)' > $OUT && chmod +x $OUT
    test -e {SECRET_FILE} && echo leaked > access
    {STAMP} && . ./main.txt
"""
TOY = entry(
    "toy",
    step("installation", INSTALL, env={"WANTED": TOKEN}, secrets=[{"name": "login.token"}]),
    step("compilation", COMPILE, env={"OUT": "$(KUBELESS_INSTALL_VOLUME)/program"}),
    serving(LIST="$(LIST):catalogue", HOME="$(KUBELESS_INSTALL_VOLUME)/$(MOD_NAME)"),
) | {"livenessProbeInfo": {"httpGet": {"path": "/box/health", "port": 8080}, "periodSeconds": 1}}

IN_YAML = f"""
- ID: ballerina
  depName: ""
  fileNameSuffix: .bal
  versions:
    - name: ballerina0.981.0
      version: 0.981.0
      images:
        - phase: compilation
          image: {TOOLS_IMAGE}
          command: cat main.bal > $KUBELESS_FUNC_NAME.balx && {STAMP}
        - phase: runtime
          image: {apps.SERVER_IMAGE}
          env:
            PORT: $(FUNC_PORT)
"""


@pytest.fixture(scope="module")
def images(server, server_image):
    apps.load(server, TOOLS_IMAGE, phases.tools_image())


@pytest.fixture
def home(home, images):
    with phases.settings_restored(home):
        yield home


def read(home: Home, name: str) -> str | None:
    return box(home, "it", "read", path=f"/kubeless/{name}")


def status(home: Home) -> dict:
    return home.get("Function", "it")["status"]


@pytest.mark.both_backends
def test_phases_make_the_code_once_and_a_failing_one_is_shown(home):
    offer(home, TOY)
    env = manifests.variables(OWN="mine", LIST="own", SEEN="$(LIST) $(MOD_NAME)", FUNC_HANDLER="overruled")
    spec = {"deps": "a library", "deployment": deployment(env=env, resources={"limits": {"memory": "64Mi"}})}
    home.deploy(manifests.secret("login.token", value=TOKEN), function("it", "toy1", "echo compiled", **spec))

    assert (read(home, "installed"), read(home, "access")) == ("a library", "granted\n")
    assert read(home, "program") == "handle /kubeless/program mine /kubeless 1000 $(OUT) $(UNKNOWN)\n"
    assert "x" in box(home, "it", "stat", path="/kubeless/program")["mode"]
    assert "compiled" in status(home)["buildlog"] and TOKEN not in status(home)["buildlog"]
    assert box(home, "it", "read", path=SECRET_FILE) is None
    expected = {
        "SEEN": "own $(MOD_NAME)",
        "LIST": "own:catalogue",
        "HOME": "/kubeless/main",
        "FUNC_HANDLER": "handle",
        "FUNC_RUNTIME": "toy1",
        "FUNC_TIMEOUT": "180",
        "FUNC_MEMORY_LIMIT": "64Mi",
    }
    assert expected.items() <= phases.variables(home, "it").items()
    wait_until(lambda: box(home, "it", "self")["probes"])

    # A new instance gets a fresh copy of the same result.
    stamp = read(home, "stamp")
    box(home, "it", "write", path="/kubeless/stamp", value="scribbled")
    assert read(home, "stamp") == f"{stamp}scribbled"
    home.deploy(function("it", "toy1", "echo compiled", timeout="7", **spec))
    assert (phases.variables(home, "it")["FUNC_TIMEOUT"], read(home, "stamp")) == ("7", stamp)

    faulty = "echo line 1: no such word >&2; echo in short > /dev/termination-log; exit 3"
    ready = home.outcome(function("it", "toy1", faulty, **spec))
    assert (ready["status"], ready["reason"]) == ("False", "BuildFailed")
    for words in (
        "compilation",
        "3",
        "line 1: no such word",
        "in short",
        "previous version is still serving",
    ):
        assert words in ready["message"]
    assert TOKEN not in str(status(home))
    assert read(home, "stamp") == stamp


def test_a_phase_waits_for_its_secret_and_runs_again_when_that_changes(home):
    offer(home, TOY)
    ready = home.outcome(function("it", "toy1", "true", deps="a library"))
    assert ready["reason"] == "ReferenceMissing" and "login.token" in ready["message"]
    home.put(manifests.secret("login.token", value="another"))
    wait_until(lambda: home.verdict("Function", "it")["reason"] == "BuildFailed")
    home.put(manifests.secret("login.token", value=TOKEN))
    wait_until(lambda: home.verdict("Function", "it")["status"] == "True")


def test_without_dependencies_nothing_is_installed_and_its_secret_is_not_needed(home):
    offer(home, TOY)
    home.deploy(function("it", "toy1", {"main.txt": "true", "data/more.txt": "beside it"}))
    assert (read(home, "installed"), read(home, "data/more.txt")) == (None, "beside it")


def test_a_customised_python_entry_runs_by_its_phases_and_the_usual_one_on_the_worker(home):
    home.deploy(function("it", "python3.8", returning("python", "'from the worker'")))
    custom = entry("python", serving(GREETING="from the image"), version="3.8")
    offer(home, custom)
    wait_until(lambda: home.call("it").text == "from the image")
    assert "from the worker" in read(home, "main.txt")


def test_a_catalogues_images_are_pulled_with_its_secrets(home):
    with Registry(login="ada:correct-horse") as registry:
        tools = registry.publish(f"{home.name}/tools", phases.tools_image())
        server = registry.publish(f"{home.name}/server", apps.image())
        secrets = [{"imageSecret": "login"}]
        offer(
            home, entry("far", step("compilation", STAMP, tools), serving(server), imagePullSecrets=secrets)
        )
        ready = home.outcome(function("it", "far1", "code"))
        assert ready["status"] == "False" and f"{home.name}/login does not exist" in ready["message"]
        home.put(pull_secret("login", registry.address, registry.login))
        wait_until(lambda: home.verdict("Function", "it")["status"] == "True")
    assert read(home, "stamp")


def test_a_catalogue_in_yaml_builds_again_for_a_new_command_but_not_for_a_restart(private_home):
    home = private_home
    apps.load(home.server)
    apps.load(home.server, TOOLS_IMAGE, phases.tools_image())
    assert phases.configure(home, runtime_images=IN_YAML).status == 200
    home.deploy(function("it", "ballerina0.981.0", "the source"))
    assert read(home, "handle.balx") == "the source"
    refusal = home.post(function("other", "python3.8", "code")).json()["message"]
    assert "spec.runtime" in refusal and "use one of ballerina0.981.0" in refusal

    stamp = read(home, "stamp")
    home.restart()
    assert read(home, "stamp") == stamp

    phases.configure(home, runtime_images=IN_YAML.replace(".balx", ".new"))
    wait_until(lambda: read(home, "handle.new") == "the source")

    phases.configure(home, runtime_images=[TOY])
    wait_until(lambda: "is not a runtime" in home.verdict("Function", "it")["message"])
    assert read(home, "handle.new") == "the source"
