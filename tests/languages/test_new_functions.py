"""`hearth new`, then `hearth deploy`, then a request, in every language."""

from pathlib import Path

import pytest
from harness import Server, web
from harness.catalogue import CATALOGUE

FISSION = {name: entry for name, entry in CATALOGUE.items() if entry["convention"] == "fission"}
LANGUAGES = [pytest.param(name, marks=pytest.mark.family(it["family"])) for name, it in FISSION.items()]


@pytest.mark.one_machine
@pytest.mark.parametrize("language", LANGUAGES)
def test_a_new_function_deploys_with_no_flags_and_greets(hearth, name, tmp_path, language):
    hearth.run("new", language, tmp_path / name)
    try:
        url = hearth.deploy(tmp_path / name)
        assert web.get(url).text == "Hello, world!\n"
        if language == "binary":
            named = web.get(url, method="POST", body="Zoë".encode())
        else:
            named = web.get(f"{url}?name=Zo%C3%AB")
        assert named.text == "Hello, Zoë!\n"
        assert hearth.function(name)["language"] == language
    finally:
        hearth.run("delete", name, check=False)


@pytest.fixture(scope="module")
def bare_server(hearth_binary, tmp_path_factory):
    """It finds no program on its PATH."""
    folder = tmp_path_factory.mktemp("bare")
    server = Server(hearth_binary, folder, env={"PATH": str(folder)})
    try:
        yield server.start()
    finally:
        server.stop()


@pytest.mark.one_machine
@pytest.mark.parametrize("language", [it for it, entry in FISSION.items() if entry.get("toolchain")])
def test_a_missing_toolchain_is_named_with_how_to_install_it(bare_server, tmp_path, language):
    bare_server.run("new", language, tmp_path / language)
    result = bare_server.run("deploy", tmp_path / language, check=False)
    toolchain = FISSION[language]["toolchain"]
    assert result.returncode == 1
    assert toolchain["executables"][-1] in result.stderr and toolchain["remedy"] in result.stderr


@pytest.mark.one_machine
@pytest.mark.parametrize("language", [it for it in LANGUAGES if it.values[0] in ("ruby", "php", "perl")])
def test_a_syntax_error_in_a_lone_file_has_that_file_s_name(hearth, name, tmp_path, language):
    written = Path(hearth.run("new", language, tmp_path / name).stdout.strip())
    broken = tmp_path / f"my file{written.suffix}"
    broken.write_text(written.read_text() + "a b ( c\n")
    result = hearth.run("deploy", broken, "--name", name, check=False)
    hearth.run("delete", name)
    assert result.returncode == 1
    assert broken.name in result.stderr.partition("error:")[2]
