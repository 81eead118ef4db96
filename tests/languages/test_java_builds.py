"""Java's builds: Maven with the interfaces that hearth supplies, javac alone, and ready jars."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import Server, kubeless, manifests, web
from harness.paths import write_files, zipped, zipped_folder

pytestmark = [pytest.mark.family("java"), pytest.mark.one_machine]

PROJECTS = Path(__file__).parent / "java"
POM = (PROJECTS / "kubeless/pom.xml").read_text()
DATES = (PROJECTS / "kubeless/Dates.java").read_text()
HELLO = """
import org.springframework.http.*;

public class Hello implements io.fission.Function {
  public ResponseEntity<?> call(RequestEntity request, io.fission.Context context) {
    return ResponseEntity.ok("hello");
  }
}
"""


def fission(hearth: Server, name: str, source: bytes, keeparchive: bool = True, **package) -> list[dict]:
    """The Function names no class."""
    builder = {"image": "fission/jvm-builder"}
    environment = manifests.image_environment(
        name, "fission/jvm-env", builder=builder, keeparchive=keeparchive, poolsize=0
    )
    built = manifests.package(name, name, "")
    built["spec"] = {"environment": {"name": name}, "source": hearth.upload(source)} | package
    route = manifests.trigger(name, relativeurl=f"/{name}", methods=["GET", "POST"])
    return [environment, built, manifests.function(name, name), route]


@contextlib.contextmanager
def applied(hearth: Server, *objects: dict, check: bool = True) -> Iterator[subprocess.CompletedProcess]:
    try:
        yield hearth.apply(*objects, check=check)
    finally:
        hearth.remove(*reversed(objects))


@pytest.fixture(scope="module")
def maven_projects(hearth):
    """They are built at once, and share a repository that starts empty."""
    objects = [
        *fission(hearth, "java-assembled", zipped_folder(PROJECTS / "assembled"), buildcmd="./build.sh"),
        *fission(hearth, "java-plain", zipped_folder(PROJECTS / "plain"), keeparchive=False),
        kubeless.function("java-dates", "java1.8", DATES, handler="Dates.next", deps=POM, timeout="7"),
    ]
    with applied(hearth, *objects):
        yield


def test_code_for_spring_5_runs_with_its_own_jackson(hearth, maven_projects):
    headers = {"Content-Type": "application/json"}
    reply = web.request(f"{hearth.gateway}/java-assembled", "POST", body=b'{"a": [1]}', headers=headers)
    assert reply.status == 201, hearth.logs("java-assembled")
    assert reply.json() == {"jackson_version": "2.15.4", "verb": "posted {a=[1]}", "reason": "Created"}


def test_a_plain_jar_gets_its_dependencies_and_runs_on_its_own_spring(hearth, maven_projects):
    reply = web.request(f"{hearth.gateway}/java-plain", headers={"x-note": "hi"})
    assert reply.status == 202, hearth.logs("java-plain")
    assert reply.json() == {"spring": "5.0.5.RELEASE", "note": "hi"}


def test_a_kubeless_handler_has_its_dependency_event_context_and_metrics(home, maven_projects):
    reply = home.call("java-dates", "POST", body=b"2020-02-28", headers={"event-id": "7a"})
    assert reply.text == "2020-02-29|7a||next|7|java1.8"
    assert home.call("java-dates").status == 500
    assert "io.kubeless.Dates.next returned null; it must return a String" in home.log("java-dates")

    assert web.get(home.url("java-dates") + "/healthz").text == "OK"
    metrics = web.get(home.url("java-dates") + "/metrics").text.splitlines()
    counts = ["function_calls_total 2", "function_failures_total 1"]
    assert {*counts, 'function_duration_seconds_bucket{le="+Inf"} 2'} <= set(metrics)


def test_maven_names_the_users_file_in_a_compile_error(hearth, name, maven_projects):
    broken = DATES.replace("plusDays", "plusDaze")
    function = kubeless.function(name, "java11", broken, handler="Dates.next", deps=POM)
    with applied(hearth, function, check=False) as result:
        assert result.returncode == 1
        assert "[ERROR] Dates.java:[10," in result.stderr
        assert "plusDaze" in result.stderr


def pom(artifact: str, rest: str = "") -> str:
    names = f"<groupId>example</groupId><artifactId>{artifact}</artifactId><version>1</version>"
    return f"<project><modelVersion>4.0.0</modelVersion>{names}{rest}</project>"


def modules(scope: str) -> bytes:
    """The function's module has `words` in that scope, and is neither the largest nor the last."""
    dependencies = f"""<dependencies>
      <dependency><groupId>io.fission</groupId><artifactId>fission-java-core</artifactId>
        <version>0.0.2</version><scope>provided</scope></dependency>
      <dependency><groupId>example</groupId><artifactId>words</artifactId>
        <version>1</version><scope>{scope}</scope></dependency>
    </dependencies>"""
    listed = "".join(f"<module>{it}</module>" for it in ("words", "function", "tool"))
    helper = "class Helper { static String greet() { return words.Words.hello(); } }"
    words = 'package words; public class Words { public static String hello() { return "from words"; } }'
    return zipped(
        {
            "pom.xml": pom("all", f"<packaging>pom</packaging><modules>{listed}</modules>"),
            "words/pom.xml": pom("words"),
            "words/src/main/java/words/Words.java": words,
            "function/pom.xml": pom("function", dependencies),
            "function/src/main/java/Hello.java": HELLO.replace('"hello"', "Helper.greet()") + helper,
            "function/src/main/java/Unused.java": "class Unused extends words.Words {}",
            "tool/pom.xml": pom("tool"),
            "tool/src/main/resources/numbers.txt": str(list(range(9999))),
        }
    )


def test_of_several_modules_the_functions_is_packed_with_those_that_it_needs(hearth, name, maven_projects):
    with applied(hearth, *fission(hearth, name, modules("compile"))):
        assert web.get(f"{hearth.gateway}/{name}").text == "from words"


def test_a_provided_class_that_nothing_provides_fails_the_build(hearth, name, maven_projects):
    with applied(hearth, *fission(hearth, name, modules("provided")), check=False) as result:
        assert "the build failed" in result.stderr
        assert "Helper needs words.Words" in result.stderr
        assert "Unused" not in result.stderr


def test_a_version_that_the_jdk_lacks_is_explained_without_colours(hearth, name, maven_projects):
    future = pom("future", "<properties><maven.compiler.release>99</maven.compiler.release></properties>")
    source = zipped({"pom.xml": future, "src/main/java/A.java": "class A {}"})
    with applied(hearth, *fission(hearth, name, source), check=False) as result:
        assert "this JDK cannot compile for the version in pom.xml" in result.stderr
        assert "\x1b" not in result.stderr


def test_a_vertx_handler_imports_vertx_with_no_pom(hearth, home, name):
    code = (PROJECTS / "kubeless/Wrapper.java").read_text()
    with applied(hearth, kubeless.function(name, "vertx1.8", code, handler="Wrapper.wrap")):
        assert home.call(name, "POST", body=b"tea").json() == {"data": "tea", "id": None}


def test_a_nameless_file_is_compiled_under_its_classs_name(hearth, name):
    with applied(hearth, *fission(hearth, name, HELLO.encode())):
        assert web.get(f"{hearth.gateway}/{name}").text == "hello"

    broken = HELLO.replace('"hello"', "missing").encode()
    with applied(hearth, *fission(hearth, name, broken), check=False) as result:
        assert " Hello.java:6: error: cannot find symbol" in result.stderr


def test_a_gradle_project_is_told_why_its_library_is_missing(hearth, name):
    source = zipped({"build.gradle": "", "Hello.java": "import com.google.gson.Gson;" + HELLO})
    with applied(hearth, *fission(hearth, name, source), check=False) as result:
        assert "Gradle is not run" in result.stderr
        assert "list libraries in a pom.xml" in result.stderr


def test_a_source_with_no_java_is_refused(hearth, name):
    with applied(hearth, *fission(hearth, name, zipped({"notes.txt": "hi"})), check=False) as result:
        assert result.returncode == 1
        assert "the source has no pom.xml, and no .java, .class or .jar file" in result.stderr


@pytest.fixture(scope="module")
def jvm_jar(tmp_path_factory) -> bytes:
    """As for Kubeless's runtime jvm, it has an Event and a Context of its own."""
    sources = {
        "Event.java": "package io.kubeless; public record Event(String data, "
        "String id, String type, String time, String namespace) {}",
        "Context.java": "package io.kubeless; public record Context(String name, "
        "String timeout, String runtime, String memory) {}",
        "Echo.java": "package com.acme; import io.kubeless.*; public class Echo { "
        "public String say(Event event, Context context) { return context.name() + event.data(); } }",
    }
    folder = write_files(tmp_path_factory.mktemp("jvm"), sources)
    subprocess.run(["javac", "--release", "17", "-d", "classes", *sources], cwd=folder, check=True)
    return zipped_folder(folder / "classes")


@pytest.mark.parametrize("content_type", ["base64", "base64+zip"])
def test_the_runtime_jvm_runs_a_ready_jar(hearth, home, name, jvm_jar, content_type):
    code = {"function": kubeless.encoded(jvm_jar), "function_content_type": content_type}
    with applied(hearth, kubeless.function(name, "jvm1.8", "", handler="com_acme_Echo.say", **code)):
        assert home.call(name, "POST", body=b" hi").text == "say hi"


def test_a_kubeless_zip_may_have_mavens_layout(hearth, home, name):
    files = {
        "src/main/java/io/kubeless/Notes.java": "package io.kubeless; public class Notes { "
        "public String read(Event event, Context context) throws Exception { "
        'return new String(Notes.class.getResourceAsStream("/note.txt").readAllBytes()); } }',
        "src/main/resources/note.txt": "a note",
        "src/test/java/NotesTest.java": "import org.junit.Test;",
    }
    with applied(hearth, kubeless.function(name, "java11", files, handler="Notes.read")):
        assert home.call(name).text == "a note"
