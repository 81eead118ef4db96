"""How the Python worker finds a Kubeless handler, and what it says when it cannot."""

import json

import pytest
from workers.frames import Kind
from workers.python_worker import KubelessWorkers

FOUND = "def get(event, context):\n    return 'found'\n"


@pytest.fixture
def workers(kubeless_python_libraries, tmp_path):
    with KubelessWorkers(kubeless_python_libraries, tmp_path) as workers:
        yield workers


@pytest.mark.parametrize(
    ("files", "handler"),
    [
        ({"hello-world.py": FOUND}, "hello-world.get"),
        ({"test.py": FOUND}, "test.get"),
        ({"user/__init__.py": FOUND}, "user.get"),
        ({"user.py": "from secrets import get", "secrets.py": FOUND}, "user.get"),
        ({"user.py": FOUND}, "./user.get"),
        ({"src/api/user.py": "from .store import get", "src/api/store.py": FOUND}, "src/api/user.get"),
        ({"src/api/user.py": "from store import get", "src/api/store.py": FOUND}, "src/api/user.get"),
        ({"src/api/user.py": "from src.store import get", "src/store.py": FOUND}, "src/api/user.get"),
        ({"src/user.py": "from installed import get", "installed/__init__.py": FOUND}, "src/user.get"),
        ({"email/send.py": "from smtp import get", "email/smtp.py": FOUND}, "email/send.get"),
        ({"v1.0/user.py": FOUND}, "v1.0/user.get"),
        ({"user.py": "def get(*arguments):\n    return 'found'"}, "user.get"),
        ({"user.py": "import functools\nget = functools.partial(lambda a, b, c: a, 'found')"}, "user.get"),
    ],
)
def test_handlers(workers, files, handler):
    worker, outcome = workers.load(files, handler)
    assert outcome.kind == Kind.LOADED, outcome.text
    assert worker.call().text == "found"


@pytest.mark.parametrize(
    ("files", "handler", "summary"),
    [
        ({"app.py": ""}, "user.get", "the code has no module 'user' (user.py); it holds app.py"),
        (
            {"src/api/users.py": ""},
            "src/api/user.get",
            "the code has no module 'src.api.user' (src/api/user.py); src/api/ holds users.py",
        ),
        (
            {"src/api/user.py": ""},
            "src/apis/user.get",
            "the code has no module 'src.apis.user' (src/apis/user.py); src/ holds api/",
        ),
        ({"src/user.py": FOUND}, "src/user.put", "src/user.py has no function 'put'; it defines get"),
        (
            {"src/user.py": "import absent"},
            "src/user.get",
            "ModuleNotFoundError: No module named 'absent' (src/user.py, line 1)",
        ),
        (
            {"json.py": FOUND},
            "json.get",
            "module 'json' has no function 'get': "
            "that module comes with Python or the runtime, so give yours another name",
        ),
        ({"user.py": FOUND}, "user", "the handler 'user' must have the form module.function"),
        ({"user.py": FOUND}, "../code/user.get", "the handler's module '../code/user' is outside the code"),
        (
            {"user.py": "def get(context): pass"},
            "user.get",
            "user.get must take two arguments, (event, context)",
        ),
        (
            {"user.py": "async " + FOUND},
            "user.get",
            "user.get is async; make it a plain def, which may call asyncio.run()",
        ),
    ],
)
def test_a_failed_load_gives_its_cause(workers, files, handler, summary):
    _, outcome = workers.load(files, handler)
    assert (outcome.kind, outcome.text.splitlines()[0]) == (Kind.FAILED, summary)
    assert "hearth_worker" not in outcome.text


def test_a_bad_variable_is_named(workers):
    _, outcome = workers.load({"user.py": FOUND}, "user.get", {"FUNC_MEMFILE_MAX": "1M"})
    assert outcome.kind == Kind.FAILED and "FUNC_MEMFILE_MAX" in outcome.text and "'1M'" in outcome.text


def test_warming_up_leaves_no_trace(workers):
    source = """
        import bottle, os, sys

        STATE = {
            "variables": sorted(os.environ),
            "path": [sys.path, sys.pycache_prefix],
            "modules": [name for name in sys.modules if "dummy" in name],
            "descriptors": sorted(os.listdir("/proc/self/fd")),
            "bottle": [repr(bottle.response), list(bottle.request), len(bottle.app().routes)],
        }

        def main(event, context):
            return STATE
    """
    cold, warm = workers.run(source), workers.run(source, warm=True)
    assert "function_calls_total{" not in warm.call("/metrics").text
    assert json.loads(warm.call().text) == json.loads(cold.call().text)
    assert warm.log() == ""
