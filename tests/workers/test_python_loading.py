"""How the Python worker finds a function, and what it says when it cannot."""

import pytest
from workers.frames import Kind
from workers.python_worker import PythonWorkers


@pytest.fixture
def workers(python_libraries, tmp_path):
    with PythonWorkers(python_libraries, tmp_path) as workers:
        yield workers


def returning(text: str, name: str = "main") -> str:
    return f"def {name}():\n    return {text!r}\n"


@pytest.mark.parametrize(
    ("files", "entrypoint"),
    [
        ({"main.py": returning("found")}, ""),
        ({"main.py": returning("found", "handle")}, "handle"),
        ({"other.py": returning("found", "handle")}, "other.handle"),
        ({"a/__init__.py": "", "a/b.py": "from .c import main", "a/c.py": returning("found")}, "a.b.main"),
        ({"namespace/b.py": returning("found")}, "namespace.b.main"),
        ({"main/__init__.py": returning("found"), "main.py": returning("hidden")}, ""),
        ({"main.py": "from utils import main", "utils.py": returning("found")}, ""),
        ({"template.py": "from confine import main", "confine.py": returning("found")}, "template.main"),
        ({"main.py": "from frames import main", "frames.py": returning("found"), "flask.py": "1 / 0"}, ""),
    ],
)
def test_entrypoints_in_a_folder(workers, files, entrypoint):
    worker = workers.start()
    assert worker.load(workers.write(files), entrypoint).kind == Kind.LOADED
    assert worker.call().text == "found"


@pytest.mark.parametrize(
    ("source", "entrypoint"),
    [
        (returning("é").encode(), ""),
        (returning("é", "handle").encode(), "ignored.handle"),
        (returning("é").replace("\n", "\r\n").encode("utf-8-sig"), "main"),
        (("# coding: latin-1\n" + returning("é")).encode("latin-1"), ""),
    ],
)
def test_a_single_file(workers, tmp_path, source, entrypoint):
    (tmp_path / "user").write_bytes(source)
    worker = workers.start()
    assert worker.load(tmp_path / "user", entrypoint).kind == Kind.LOADED
    assert worker.call().text == "é"


def test_the_module_is_an_ordinary_one(workers):
    worker = workers.run("""
        import inspect, os, pickle
        import main as itself

        class Thing:
            pass

        def main():
            assert itself.main is main and type(pickle.loads(pickle.dumps(Thing()))) is Thing
            return [__name__, os.path.basename(__file__), inspect.getsource(Thing)]
    """)
    assert worker.call().text == '["main","main.py","class Thing:\\n    pass\\n"]\n'


@pytest.mark.parametrize(
    ("files", "entrypoint", "summary"),
    [
        ({"main.py": "a = 1\ndef main(:\n"}, "", "SyntaxError: invalid syntax (main.py, line 2)"),
        (
            {"main.py": "import lib.a", "lib/a.py": "a = 1\nimport absent"},
            "",
            "ModuleNotFoundError: No module named 'absent' (lib/a.py, line 2)",
        ),
        ({"main.py": "raise KeyError('a')"}, "", "KeyError: 'a' (main.py, line 1)"),
        ({"main.py": "exit(2)"}, "", "SystemExit: 2 (main.py, line 1)"),
        (
            {"main.py": "from os.path import join\n" + returning("", "one") + returning("", "two")},
            "",
            "main.py has no function 'main'; it defines one, two",
        ),
        ({"main.py": "main = 5"}, "", "'main' in main.py is not callable: its type is int"),
        (
            {"app.py": "", "data/a.txt": ""},
            "",
            "the code has no module 'main' (main.py); it holds app.py, data/",
        ),
        ({"main.py": ""}, ".main", "the entrypoint's module '' is not a module name"),
        (
            {"json.py": returning("")},
            "json.main",
            "module 'json' has no function 'main': "
            "that module comes with Python or the runtime, so give yours another name",
        ),
    ],
)
def test_a_failed_load_gives_its_cause(workers, files, entrypoint, summary):
    worker = workers.start()
    outcome = worker.load(workers.write(files), entrypoint)
    assert (outcome.kind, outcome.id) == (Kind.FAILED, 0)
    assert outcome.text.splitlines()[0] == summary
    assert "hearth_worker" not in outcome.text and "importlib" not in outcome.text
    assert worker.log() == ""


def test_python_2_is_named(workers):
    outcome = workers.start().load(workers.write({"user": "def main():\n    print 'a'\n"}) / "user")
    summary = outcome.text.splitlines()[0]
    assert "Python 2" in summary and summary.endswith("(user, line 2)")


def test_an_unknown_convention_is_refused(workers):
    outcome = workers.start().load(workers.write({"main.py": returning("")}), convention="other")
    assert outcome.kind == Kind.FAILED and "'other'" in outcome.text


def test_variables_are_set_before_the_code_runs(workers):
    source = """
        import os, time
        SEEN = f"{os.environ['GREETING']} {time.strftime('%H:%M', time.localtime(0))}"
        def main():
            return SEEN
    """
    assert workers.run(source, env={"GREETING": "héllo", "TZ": "XYZ-5:30"}).call().text == "héllo 05:30"


def test_the_modules_of_fissions_image_can_be_imported(workers):
    worker = workers.run("""
        import chardet, dateutil.parser, flask, gevent.pywsgi, hiredis, httplib2, importlib_metadata, jinja2
        import redis.asyncio, requests, sentry_sdk, six.moves

        def main():
            return gevent.spawn(lambda: "from a greenlet").get()
    """)
    assert worker.call().text == "from a greenlet"


def test_warming_up_leaves_no_trace(workers):
    source = """
        import logging, os, sys, threading
        from flask import current_app, g

        STATE = {
            "variables": sorted(os.environ),
            "path": sys.path,
            "finders": [path for path in sys.path_importer_cache if "dummy" in path],
            "modules": [name for name in sys.modules if name == "mod" or "dummy" in name],
            "descriptors": sorted(os.listdir("/proc/self/fd")),
            "threads": threading.active_count(),
            "handlers": [len(logging.root.handlers), len(current_app.logger.handlers)],
            "g": list(g),
        }

        @current_app.before_request
        def answer():
            return STATE

        def main():
            return "not reached"
    """
    cold, warm = workers.run(source), workers.run(source, warm=True)
    assert warm.call().text == cold.call().text != "not reached"
    assert warm.log() == ""
