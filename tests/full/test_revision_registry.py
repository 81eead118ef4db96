"""Revisions whose images are in the real docker-registry, as kubectl shows them."""

import pytest
from full.docker_registry import HTPASSWD, LOGIN, docker_registry, push
from harness import apps, knative, wait_until
from harness.registry import pull_secret


@pytest.fixture
def open_registry(tmp_path):
    with docker_registry(tmp_path / "storage", tmp_path) as address:
        yield address


@pytest.fixture
def private_image(open_registry, tmp_path, name):
    """Pushed to an open registry, whose storage a locked one shares."""
    push(open_registry, name, apps.image(Env=[f"GREETING={name}"]))
    (tmp_path / "locked").mkdir()
    (tmp_path / "htpasswd").write_text(HTPASSWD)
    auth = {"htpasswd": {"realm": "tests", "path": str(tmp_path / "htpasswd")}}
    with docker_registry(tmp_path / "storage", tmp_path / "locked", auth=auth) as address:
        yield f"{address}/{name}"


def test_a_missing_image_is_found_once_it_is_pushed(subject, kubectl, open_registry, name):
    subject.create(knative.container(f"{open_registry}/{name}", env={"ANNOUNCE": "pushed and running"}))
    subject.message_once("ContainerMissing", "the registry has no such image")
    selector = f"--selector=serving.knative.dev/service={name}"
    assert "ImagePullBackOff" in kubectl("get", "pods", selector).stdout

    push(open_registry, name, apps.image())
    assert subject.serving().get() == "hello"
    wait_until(lambda: "pushed and running" in kubectl("logs", selector, "-c", "user-container").stdout)
    described = kubectl("describe", "pods", selector).stdout
    assert f"{open_registry}/{name}@{apps.image().digest}" in described
    assert "ANNOUNCE" in described


def test_a_missing_and_a_wrong_password_are_named_until_the_secret_is_right(subject, private_image, name):
    address = private_image.split("/")[0]
    subject.create(knative.container(private_image), imagePullSecrets=[{"name": name}])
    assert f"Secret default/{name} does not exist" in subject.message_once(
        "ContainerMissing", "it needs a login"
    )

    subject.server.apply(pull_secret(name, address, "ada:incorrect-horse"))
    assert "horse" not in subject.message_once(
        "ContainerMissing", "refused the user name or password in Secret"
    )

    subject.server.apply(pull_secret(name, address, LOGIN))
    assert subject.serving().get() == name


def test_a_service_accounts_logins_count(subject, kubectl, private_image, name):
    subject.server.apply(pull_secret(name, private_image.split("/")[0], LOGIN))
    subject.create(knative.container(private_image), serviceAccountName=name)
    subject.message_once("ContainerMissing", "it needs a login")
    kubectl("create", "serviceaccount", name)
    kubectl("patch", "serviceaccount", name, f'--patch={{"imagePullSecrets": [{{"name": "{name}"}}]}}')
    assert subject.serving().get() == name
