"""`$CACHE_DIR`, which lasts from one of a namespace's builds to the next."""

from e2e.builds.sources import Source, script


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
