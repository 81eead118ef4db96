"""One namespace for all languages, so one dependency cache, and each worker's subject in turn."""

import secrets

import pytest
from harness import Server
from harness.catalogue import CATALOGUE
from harness.kubeless import Home
from languages.deployed import OnFission, OnKubeless
from languages.subject import Subject, description

PLATFORMS = {"fission": OnFission, "kubeless": OnKubeless}


def case(worker: str):
    place = [] if description(worker).get("cluster") else [pytest.mark.one_machine]
    return pytest.param(worker, marks=[pytest.mark.family(CATALOGUE[worker]["family"]), *place])


@pytest.fixture(scope="session")
def home(server):
    # A cluster may outlive a run.
    with Home(server, f"languages-{secrets.token_hex(2)}") as own:
        yield own


@pytest.fixture(scope="session")
def hearth(server, home) -> Server:
    return server.within(home.name)


@pytest.fixture(scope="session", params=[case(worker) for worker in CATALOGUE if description(worker)])
def deployed(request, hearth, tmp_path_factory):
    """pytest runs all of one worker's tests, and deletes its objects, before it turns to the next."""
    subject = Subject.of(request.param)
    project = subject.prepare(tmp_path_factory.mktemp(subject.worker))
    own = PLATFORMS[CATALOGUE[subject.worker]["convention"]](hearth, subject, project)
    with own.applied(own.objects(own.archive)):
        yield own
