"""`hearth new`. That each language's function deploys and answers is tested in tests/languages."""

import shlex

from harness import Server, write_files


def test_it_needs_no_server_and_prints_its_files_and_the_next_commands(server, tmp_path):
    folder, offline = tmp_path / "My API's", Server(server.binary, tmp_path)
    result = offline.run("new", "GoLang", folder)
    assert result.stdout.splitlines() == [str(folder / "go.mod"), str(folder / "main.go")]
    assert [shlex.split(line) for line in result.stderr.splitlines()[-2:]] == [
        ["hearth", "deploy", str(folder)],
        ["hearth", "invoke", "my-api-s"],
    ]
    assert list(tmp_path.iterdir()) == [folder]


def test_a_script_can_be_run_as_it_is(server, tmp_path):
    server.run("new", "sh", tmp_path / "f")
    assert (tmp_path / "f/hello.sh").stat().st_mode & 0o100


def test_a_folder_with_files_is_left_alone(server, tmp_path):
    folder = write_files(tmp_path / "f", {"main.py": "mine"})
    result = server.run("new", "node", folder, check=False)
    assert (result.returncode, "is not empty" in result.stderr) == (1, True)
    assert {it.name: it.read_text() for it in folder.iterdir()} == {"main.py": "mine"}


def test_an_unknown_language_gets_the_list(server, tmp_path):
    result = server.run("new", "cobol", tmp_path / "f", check=False)
    assert (result.returncode, "dotnet, go, java" in result.stderr) == (2, True)
    assert not (tmp_path / "f").exists()
