"""Fixtures for the tests that need real Kubernetes programs. `scripts/test --full` installs those."""

import os
import shutil

import pytest
from full.kubectl import Kubectl


@pytest.fixture(scope="session")
def kubectl_binary() -> str:
    binary = shutil.which(os.environ.get("KUBECTL", "kubectl"))
    assert binary, "kubectl was not found; run scripts/test --full, or set KUBECTL"
    return binary


@pytest.fixture(scope="session")
def kubectl(kubectl_binary, server) -> Kubectl:
    """Call it to run the real kubectl against the shared server."""
    return Kubectl(kubectl_binary, server)
