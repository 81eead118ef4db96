"""The shapes that Go source comes in."""

import subprocess

import pytest
from harness import kubeless, manifests, web
from harness.paths import zipped
from languages.go_functions import ENVIRONMENT, applied, environment, package, routed

pytestmark = [pytest.mark.family("go"), pytest.mark.one_machine]


def handler(expression: str, *imports: str, rest: str = "") -> str:
    """A package main whose Handler prints the expression."""
    lines = "".join(f'import "{it}"\n' for it in ("fmt", "net/http", *imports))
    function = f"func Handler(w http.ResponseWriter, r *http.Request) {{ fmt.Fprint(w, {expression}) }}"
    return f"package main\n{lines}{function}\n{rest}\n"


def from_windows(files: dict[str, str]) -> dict[str, str]:
    return {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in files.items()}


@pytest.fixture(scope="module", autouse=True)
def shared_environment(hearth):
    with applied(hearth, environment()):
        yield


@pytest.fixture
def run(hearth, name):
    """Builds the source and calls it. Returns the reply's text and the build's log."""

    def run(source: bytes, within: str = ENVIRONMENT, **spec) -> tuple[str, str]:
        function = routed(name, name, "Handler", within)
        with applied(hearth, package(hearth, name, source, within, **spec), *function):
            return web.get(f"{hearth.gateway}/{name}").text, hearth.run("logs", "--build", name).stdout

    return run


def test_a_nameless_file_has_its_imports_fetched_and_may_be_kept_as_one_file(hearth, run):
    source = handler("uuid.Nil", "github.com/google/uuid").encode()
    with applied(hearth, environment("go-kept", keeparchive=True)):
        assert run(source, "go-kept")[0] == "00000000-0000-0000-0000-000000000000"


def test_a_project_from_windows_and_from_the_future_is_built_with_the_commands_arguments(run):
    main = handler("words.First([]string{words.Tagged}) + stamp", "example.com/p/internal/words")
    files = {
        "go.mod": "module example.com/p\n\ngo 1.99.1\n\ntoolchain go1.99.2\n",
        "cmd/hello/main.go": main + 'var stamp string\nfunc main() { panic("main has run") }\n',
        "cmd/hello/main_test.go": "package main\nfunc TestOnly() { undefined() }\n",
        "cmd/hello/other_windows.go": "package main\nfunc WindowsOnly() {}\n",
        "internal/words/first.go": "package words\nfunc First[T any](all []T) T { return all[0] }\n",
        "internal/words/tagged.go": '//go:build chosen\n\npackage words\nconst Tagged = "tagged"\n',
    }
    command = "build -tags chosen -ldflags=-X=main.stamp=! ./cmd/hello"
    text, log = run(zipped(from_windows(files)), buildcmd=command)
    assert text == "tagged!"
    assert "go.mod asks for Go 1.99.1, and is built with 1." in log
    assert "main in main.go is not run" in log


def test_a_script_that_builds_a_plugin_works_and_an_old_module_gets_todays_library(run):
    script = """#!/bin/bash
set -eu
[[ $GOLANG_VERSION == 1.* ]]
ln -s "$SRC_PKG" "$GOPATH/src/function"
cd "$GOPATH/src/function"
go mod download
go build -buildmode=plugin -i -o "$DEPLOY_PKG" .
"""
    # Under the defaults of a go line before 1.22, a pattern has no method.
    pattern = """func pattern(r *http.Request) string {
        mux := http.NewServeMux()
        mux.HandleFunc("GET /", http.NotFound)
        _, found := mux.Handler(r)
        return found
    }"""
    main = handler("pattern(r)", rest=pattern)
    files = {"go.mod": "module old\n\ngo 1.12\n", "main.go": main, "build.sh": script}
    assert run(zipped(files), buildcmd="./build.sh")[0] == "GET /"


def test_a_workspace_is_honoured_and_c_is_linked_in(run):
    twice = '// static int twice(int n) { return 2 * n; }\nimport "C"\nvar Answer = int(C.twice(21))\n'
    files = {
        "go.work": "go 1.21\n\nuse (\n\t.\n\t./maths\n)\n",
        "go.mod": "module example.com/p\n\ngo 1.21\n",
        # A static executable maps no library.
        "main.go": handler(
            'maths.Answer, bytes.Contains(maps, []byte(".so")), err',
            "bytes",
            "os",
            "example.com/maths",
            rest='var maps, err = os.ReadFile("/proc/self/maps")',
        ),
        "maths/go.mod": "module example.com/maths\n\ngo 1.21\n",
        "maths/maths.go": f"package maths\n{twice}",
    }
    text, log = run(zipped(files))
    assert text == "42 false <nil>"
    assert "linking with the C library, for example.com/maths" in log


@pytest.mark.parametrize(
    ("files", "error"),
    [
        ({"a.go": "package main\nfunc Handler( {\n"}, "./a.go:2:15: syntax error"),
        ({"a.go": "package main\nfunc handler() {}\n"}, "a handler's name must start with a capital"),
        ({"a.go": handler("1"), "b.go": "package other\n"}, "found packages main (a.go) and other (b.go)"),
        ({"go.mod": "module p\n", "cmd/a.go": handler("1")}, "as in `build ./cmd/hello`"),
        ({"go.mod": "modul p\n", "a.go": handler("1")}, "go.mod:1: unknown directive: modul"),
        ({"a.go": handler("wrods.A", "function/wrods")}, "the source has no package in wrods/"),
    ],
    ids=["syntax", "no-export", "two-packages", "no-files", "go-mod", "own-import"],
)
def test_a_build_that_cannot_succeed_says_why(hearth, name, files, error):
    with applied(hearth, package(hearth, name, zipped(files)), check=False) as result:
        assert result.returncode == 1
        assert error in result.stderr


def test_a_panic_during_initialisation_is_shown(hearth, name):
    source = handler("1", rest='func init() { panic("no database") }').encode()
    with applied(
        hearth, package(hearth, name, source), *routed(name, name, "Handler"), check=False
    ) as result:
        assert result.returncode == 1
        assert "panic: no database" in result.stderr


def test_a_plugin_or_source_as_the_deployment_is_refused_with_the_remedy(hearth, name, tmp_path):
    plugin = tmp_path / "plugin.so"
    subprocess.run(["cc", "-shared", "-x", "c", "/dev/null", "-o", plugin], check=True)
    for content, error in ((plugin.read_bytes(), "is a plugin"), (handler("1").encode(), "is not compiled")):
        given = manifests.package(name, ENVIRONMENT, "")
        given["spec"]["deployment"] = hearth.upload(content)
        with applied(hearth, given, *routed(name, name, "Handler"), check=False) as result:
            assert result.returncode == 1
            assert error in result.stderr


KUBELESS_HANDLERS = """package kubeless

import (
    "errors"
    "fmt"
    "os"
    "time"

    "github.com/kubeless/kubeless/pkg/functions"
    "kubeless/words"
)

func Describe(event functions.Event, about functions.Context) (string, error) {
    if event.Data == "fail" {
        return "", errors.New("asked to")
    }
    deadline, _ := event.Extensions.Context.Deadline()
    note, err := os.ReadFile(os.Getenv("KUBELESS_INSTALL_VOLUME") + "/note.txt")
    isFar := time.Until(deadline) > time.Hour/2
    return fmt.Sprintln(words.Hello, string(note), event.EventID, about, isFar), err
}

func Bytes(functions.Event, functions.Context) ([]byte, error) { return nil, nil }

func Helper() {}
"""


def test_a_kubeless_project_that_requires_the_real_module(hearth, home, name):
    files = {
        "go.mod": "module function\n\ngo 1.14\n\nrequire github.com/kubeless/kubeless v1.0.7\n",
        "main.go": KUBELESS_HANDLERS,
        "words/words.go": 'package words\nconst Hello = "hello"\n',
        "note.txt": "bundled",
    }
    function = kubeless.function(name, "go1.14", files, handler="main.Describe", timeout="3600")
    with applied(hearth, function):
        reply = home.call(name, headers={"event-id": "7"})
        assert reply.text == "hello bundled 7 {Describe 3600 go1.14 0} true\n"
        assert reply.headers["Access-Control-Allow-Origin"] == "*"

        failed = home.call(name, "POST", body=b"fail")
        assert (failed.status, failed.text) == (500, "Error: asked to")

        preflight = home.call(name, "OPTIONS", headers={"Access-Control-Request-Method": "PUT"})
        assert (preflight.text, preflight.headers["Access-Control-Allow-Methods"]) == ("", "PUT")

        assert web.get(f"{home.url(name)}/healthz").text == "OK"
        assert {
            'function_calls_total{method="GET"} 1',
            'function_failures_total{method="GET"} 0',
            'function_failures_total{method="POST"} 1',
            'function_duration_seconds_bucket{method="POST",le="+Inf"} 1',
        } <= set(web.get(f"{home.url(name)}/metrics").text.splitlines())

        function["spec"]["handler"] = "main.Helper"
        assert "its handlers are Bytes, Describe" in hearth.apply(function, check=False).stderr


KUBELESS_HELLO = """package kubeless
import "github.com/kubeless/kubeless/pkg/functions"
func Hello(functions.Event, functions.Context) (string, error) { return "hello", nil }
"""


@pytest.mark.parametrize(
    ("code", "module"),
    [(KUBELESS_HELLO, "hello"), ({"src/api/hello.go": KUBELESS_HELLO}, "src/api/hello")],
    ids=["text", "in-a-folder"],
)
def test_a_kubeless_handler_needs_no_go_mod(hearth, home, name, code, module):
    with applied(hearth, kubeless.function(name, "go1.14", code, handler=f"{module}.Hello")):
        assert home.call(name).text == "hello"
