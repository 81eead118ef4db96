"""How the Node.js worker finds a Kubeless handler, and what it says when it cannot."""

import pytest
from harness.paths import write_files
from workers.frames import Kind
from workers.node_kubeless import KubelessWorker

RIGHT = "() => 'right'"
NAMED = f"exports.run = {RIGHT};"


@pytest.fixture
def worker(kubeless_node_libraries, tmp_path):
    with KubelessWorker(kubeless_node_libraries, tmp_path) as started:
        yield started


LOADABLE = {
    "a named export": ({"a.js": NAMED, "a.mjs": "throw 1"}, "a.run"),
    "the export itself": ({"a.js": f"module.exports = {RIGHT}; module.exports.run = () => 1;"}, "a.run"),
    "an instance's method": (
        {"a.js": "module.exports = new (class { run() { return 'right'; } });"},
        "a.run",
    ),
    "a subfolder": (
        {"src/api/user.js": "exports.get = require('../b').run;", "src/b.js": NAMED},
        "src/api/user.get",
    ),
    "an ES module": ({"a.mjs": f"export const run = {RIGHT};"}, "a.run"),
    "its own dependency": (
        {"a.js": "exports.run = require('express').run;", "node_modules/express/index.js": NAMED},
        "a.run",
    ),
}


@pytest.mark.parametrize(("files", "handler"), LOADABLE.values(), ids=LOADABLE)
def test_a_handler_is_found(worker, tmp_path, files, handler):
    assert worker.load_handler(write_files(tmp_path / "code", files), handler).kind == Kind.LOADED
    assert worker.fetch().text == "right"


UNLOADABLE = {
    "no module": (
        {"b.js": "", "c.ts": ""},
        "a.run",
        'no file "a.js" for the handler "a.run"; the function has: b.js, c.ts',
    ),
    "no folder": ({"src/b.js": "", "src/api": ""}, "src/api/a.run", '"src/api/a.run"; src has: api, b.js'),
    "no export": (
        {"src/a.js": "exports.b = exports.c = () => {};"},
        "src/a.run",
        'src/a.js exports no function named "run"; it exports: c, b',
    ),
    "no exports": ({"a.js": "function run() {}"}, "a.run", "it exports: nothing"),
    "a member of every object": ({"a.js": NAMED}, "a.toString", "it exports: run"),
    "bad syntax": ({"a.js": "// a\nexports.run = (;"}, "a.run", "(a.js, line 2)"),
    # Kubeless keeps its server's modules where a function does not find them.
    "an undeclared module": (
        {"a.js": "require('express');"},
        "a.run",
        "Cannot find module 'express' (a.js, line 1)",
    ),
}


@pytest.mark.parametrize(("files", "handler", "message"), UNLOADABLE.values(), ids=UNLOADABLE)
def test_a_load_error_says_what_is_there(worker, tmp_path, files, handler, message):
    failure = worker.load_handler(write_files(tmp_path / "code", files), handler)
    assert failure.kind == Kind.FAILED
    assert message in failure.text.splitlines()[0]


def test_a_bad_body_limit_fails_the_load_and_not_the_rehearsal(kubeless_node_libraries, tmp_path):
    with KubelessWorker(kubeless_node_libraries, tmp_path, "--warm", env={"REQ_MB_LIMIT": "1mb"}) as worker:
        failure = worker.load_handler(write_files(tmp_path / "code", {"a.js": NAMED}), "a.run")
    assert (failure.kind, 'REQ_MB_LIMIT is "1mb"' in failure.text) == (Kind.FAILED, True)
