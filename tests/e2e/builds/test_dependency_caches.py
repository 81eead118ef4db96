"""`$CACHE_DIR`, which lasts from one of a namespace's builds to the next."""

from e2e.builds.sources import PROJECTS, Source, script
from harness import wait_until


def signing(word: str):
    """Adds the word to a file in the cache, and answers with all that is there."""
    return script(f'echo {word} >>"$CACHE_DIR/words"', 'echo $(cat "$CACHE_DIR/words") >made')


def in_namespace(source: Source, namespace: str) -> Source:
    source.server.kubernetes().call("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
    return Source(source.server.within(namespace), source.origin, namespace)


def test_a_build_finds_what_earlier_ones_left_after_a_restart_too(private_source):
    source = private_source()
    other = Source(source.server, source.origin, f"{source.name}-other")
    assert source.apply(signing("first")) == "first"
    assert other.apply(signing("second")) == "first second"
    source.server.kill()
    source.server.start()
    assert source.apply(signing("third")) == "first second third"


def test_another_namespace_shares_neither_the_cache_nor_a_result(source):
    ours, theirs = (in_namespace(source, f"{source.name}-{it}") for it in ("ours", "theirs"))
    assert ours.apply(signing("private")) == "private"
    assert ours.apply(signing("same")) == "private same"
    assert theirs.apply(signing("same")) == "same"


def test_dependencies_are_reused_only_while_the_package_asks_for_that(source):
    def log_of(code: str, annotations: dict) -> str:
        objects = source.objects(PROJECTS["python"] | {"main.py": code})
        objects[1]["metadata"]["annotations"] = annotations
        source.server.apply(*objects)
        return source.status()["buildlog"]

    code, asking = PROJECTS["python"]["main.py"], {"hearth/reuse-dependencies": "true"}
    assert "installed greeting" in log_of(code, asking)
    edited = code.replace("TEXT", "TEXT.upper()")
    assert "nothing is installed" in log_of(edited, asking)
    assert source.answer() == "FROM A DEPENDENCY"
    log_of(edited, {})
    wait_until(lambda: "installed greeting" in source.status().get("buildlog", ""))
