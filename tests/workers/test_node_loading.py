"""How the Node.js worker finds and loads a function, and what it says when it cannot."""

import json
import shutil
from pathlib import Path

import pytest
from workers.frames import Kind, Worker

SOURCE = Path(__file__).parents[2] / "crates/runtimes/workers/node"
OFFERED = sorted(json.loads((SOURCE / "package.json").read_text())["dependencies"])

RIGHT = "async () => ({ status: 200, body: 'right' })"
COMMONJS = f"module.exports = {RIGHT};"
MODULE = f"export default {RIGHT};"
WRONG = "throw new Error('the wrong file');"


@pytest.fixture(params=[[], ["--warm"]], ids=["cold", "warm"])
def worker(request, tmp_path, node_libraries):
    command = [shutil.which("node"), SOURCE / "main.js", node_libraries, *request.param]
    with Worker(command, tmp_path / "log") as started:
        yield started


@pytest.fixture
def place(tmp_path, node_libraries):
    """Lays out a single file's text, or a folder's files by name, as hearth does."""

    def place_code(files):
        (tmp_path / "node_modules").symlink_to(node_libraries / "node_modules")
        code = tmp_path / "user"
        for name, text in ({"": files} if isinstance(files, str) else files).items():
            (code / name).parent.mkdir(parents=True, exist_ok=True)
            (code / name).write_text(text)
        return code

    return place_code


LOADABLE = {
    "single CommonJS file": (COMMONJS, ""),
    "single ES module": (f"import 'express'; {MODULE}", ""),
    "single file, named export": (f"exports.run = {RIGHT};", "ignored.run"),
    "single file, top-level await": (f"await null; {MODULE}", "ignored"),
    "index.js": ({"a.js": WRONG, "index.js": COMMONJS}, ""),
    "main.js": ({"a.js": WRONG, "main.js": COMMONJS}, ""),
    "only script": ({"README.md": "", "hello.cjs": COMMONJS}, ""),
    "built single file": ({"source-abc": COMMONJS}, ""),
    "package main": ({"package.json": '{"main": "lib/app"}', "index.js": WRONG, "lib/app.js": COMMONJS}, ""),
    "nested file": ({"lib/app.js": f"exports.run = {RIGHT};"}, "lib/app.run"),
    "nested folder": ({"lib/index.js": COMMONJS}, "lib"),
    "mjs": ({"app.mjs": f"export const run = {RIGHT};", "app.cjs": WRONG}, "app.run"),
    "member of a default export": ({"app.mjs": f"export default {{ run: {RIGHT} }};"}, "app.run"),
    "typed ES module": ({"package.json": '{"type": "module"}', "index.js": f"await null; {MODULE}"}, ""),
    "untyped ES modules": ({"index.js": "export { default } from './b.js';", "b.js": MODULE}, ""),
}


@pytest.mark.parametrize(("files", "entrypoint"), LOADABLE.values(), ids=LOADABLE)
def test_entrypoints_and_module_kinds(worker, place, files, entrypoint):
    loaded = worker.load(place(files), entrypoint)
    assert loaded.kind == Kind.LOADED, loaded.text
    assert worker.call().text == "right"
    assert worker.log() == ""


def test_load_esm_false_prefers_cjs(worker, place):
    worker.load(place({"app.mjs": WRONG, "app.cjs": COMMONJS}), "app", {"LOAD_ESM": "false"})
    assert worker.call().text == "right"


BROKEN = {
    "CommonJS syntax": ({"index.js": "\n\nconst = 1;"}, "", ["SyntaxError: ", "(index.js, line 3)"]),
    "module syntax": ("export default 1;\nconst = 1;", "", ["SyntaxError: ", "'='", "(user, line 2)"]),
    "syntax in an imported module": (
        {"index.mjs": "import './lib/b.mjs';", "lib/b.mjs": "\nlet let;"},
        "",
        ["SyntaxError: ", "(lib/b.mjs, line 2)"],
    ),
    "missing require": ({"index.js": "\nrequire('absent');"}, "", ["'absent'", "(index.js, line 2)"]),
    "missing import": ({"index.mjs": "\nimport 'absent';"}, "", ["'absent'", "(index.mjs, line 2)"]),
    "missing imported name": (
        {"index.mjs": "\nimport { no } from 'fs';"},
        "",
        ["'no'", "(index.mjs, line 2)"],
    ),
    "throw": ({"index.js": "\nnull.x;"}, "", ["TypeError: ", "(index.js, line 2)"]),
    "throw in a module": ("export {};\nawait null;\nnull.x;", "", ["TypeError: ", "(user, line 3)"]),
    "missing export": ({"app.js": "exports.a = exports.b = () => {};"}, "app.run", ['"run"', "b, a"]),
    "missing default": ({"index.mjs": "export function run() {}"}, "", ["default", "exports: run"]),
    "missing file": ({"app.js": "", "lib.js": ""}, "main.run", ['"main.js"', "app.js, lib.js"]),
    "broken manifest": ({"package.json": "{", "index.js": COMMONJS}, "", ["package.json"]),
}


@pytest.mark.parametrize(("files", "entrypoint", "facts"), BROKEN.values(), ids=BROKEN)
def test_a_load_error_gives_its_cause(worker, place, files, entrypoint, facts):
    failure = worker.load(place(files), entrypoint)
    assert (failure.kind, failure.id) == (Kind.FAILED, 0)
    for fact in facts:
        assert fact in failure.text.splitlines()[0]
    assert str(SOURCE) not in failure.text


def test_an_unknown_convention_is_refused(worker, place):
    assert '"other"' in worker.load(place(COMMONJS), convention="other").text


def test_a_bad_body_limit_is_refused(worker, place):
    assert "BODY_PARSER_LIMIT" in worker.load(place(COMMONJS), env={"BODY_PARSER_LIMIT": "lots"}).text


def test_variables_are_set_before_the_code_runs(worker, place):
    source = """
        const debugs = require("debug")("app").enabled;
        const seen = [process.env.COLOUR, new Date(0).getHours(), debugs, process.argv.length];
        module.exports = ({ request }) => ({ status: 200, body: [...seen, request.app.get("env")] });
    """
    worker.load(place(source), env={"COLOUR": "red", "TZ": "Asia/Tokyo", "DEBUG": "app", "NODE_ENV": "test"})
    assert json.loads(worker.call().body) == ["red", 9, True, 2, "test"]


def test_a_status_may_be_a_string_as_in_express_4(worker, place):
    worker.load(place("module.exports = () => ({ status: '201' });"))
    assert worker.call().status == 201


def test_the_worker_leaves_none_of_its_files_but_main_in_the_module_cache(worker, place):
    worker.load(place("module.exports = () => ({ status: 200, body: Object.keys(require.cache) });"))
    files = [Path(file) for file in json.loads(worker.call().body)]
    assert [file.name for file in files if file.is_relative_to(SOURCE.resolve())] == ["main.js"]


def test_every_offered_module_loads(worker, place):
    source = f"""
        module.exports = async () => {{
          for (const name of {json.dumps(OFFERED)}) await import(name), require(name);
          return {{ status: 200 }};
        }};
    """
    worker.load(place(source))
    reply = worker.call()
    assert reply.status == 200, reply.text
