"""The real Serverless Framework, with the newest serverless-kubeless that installs from npm."""

import subprocess
from pathlib import Path

import pytest
from full.serverless_project import Project
from harness import REPOSITORY, kubeless, wait_until
from harness.kubeless import Home

GREETER = {
    "handler.js": """
        exports.greet = (event) => {
            console.log(`greeting ${event.data}`);
            return `hello ${event.data}, from ${event["event-namespace"]}`;
        };
    """
}


@pytest.fixture(scope="session")
def node_modules() -> Path:
    return Path(subprocess.check_output([REPOSITORY / "scripts/install-serverless"], text=True).strip())


@pytest.fixture
def project(node_modules, server, name, tmp_path):
    with Home(server, name) as home:
        yield Project(node_modules, home, tmp_path)


@pytest.mark.both_backends
def test_the_plugins_five_commands_work(project):
    # This version waits only 8 s for a first pod, so the pool is started for it.
    project.home.deploy(kubeless.function("earlier", "node", kubeless.returning("node", "1")))
    project.write(GREETER, greet={"handler": "handler.greet"})
    assert "Function greet successfully deployed" in project.run("deploy")
    answer = project.run("invoke", "--function=greet", "--data=Ada", "--log")
    assert "hello Ada, from serverless.kubeless.io" in answer
    assert "greeting Ada" in project.run("logs", "--function=greet")
    assert "Handler:  handler.greet" in project.run("info")
    project.run("remove")
    assert project.home.names("Function") == ["earlier"]


def test_an_idle_function_has_no_instance_and_every_command_still_works(project):
    home = project.home
    project.write(GREETER, nap={"handler": "handler.greet"})
    project.run("deploy")
    home.patch("Function", "nap", metadata={"annotations": {"hearth/idle-timeout": "0"}})
    assert home.call("nap", "POST", body=b"Bob").status == 200
    wait_until(lambda: home.observation("nap")["instances"] == 0)

    assert "greeting Bob" in project.run("logs", "--function=nap")
    assert "Handler:  handler.greet" in project.run("info")
    assert "Function nap successfully deployed" in project.run("deploy", "--force")
    wait_until(lambda: home.observation("nap")["instances"] == 0)
    assert "hello Eve" in project.run("invoke", "--function=nap", "--data=Eve", "--log")


def test_a_refused_function_ends_the_deploy_with_its_field(project):
    project.write(GREETER, nodot={"handler": "handler"})
    output = project.run("deploy", status=1)
    assert "Code: 422" in output and "spec.handler" in output, output
    assert "Retrying" not in output and project.home.names("Function") == []


def test_code_that_cannot_load_ends_the_deploy_and_the_log_says_why(project):
    project.write({"handler.js": "throw new Error('no database');"}, broken={"handler": "handler.greet"})
    assert "Failed to deploy the function" in project.run("deploy", status=1)
    assert "no database" in project.run("logs", "--function=broken")
