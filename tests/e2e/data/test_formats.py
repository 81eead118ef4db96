"""Every earlier data folder serves, and one that this release cannot use is refused untouched."""

import contextlib
import shutil
import sqlite3
import stat

import pytest
from e2e.data import contents, saved
from harness import Server, web
from harness.kubernetes import CORE


def refusal(server: Server) -> str:
    before = contents.fingerprint(server.data_dir)
    server.launch()
    assert server.wait() == 1
    assert contents.fingerprint(server.data_dir) == before
    return server.stderr().strip().splitlines()[-1]


def execute(server: Server, script: str, name: str = "objects.sqlite") -> None:
    with contextlib.closing(sqlite3.connect(server.data_dir / "state" / name)) as database:
        database.executescript(script)


@pytest.mark.parametrize("number", saved.FORMATS)
def test_a_saved_folder_serves_and_keeps_no_secret_in_the_clear(on_saved_folder, number):
    server = on_saved_folder(number)
    assert bool(contents.files_with_a_password(server.data_dir)) == (number == 1)
    server.start()
    assert "the shop was called" in server.logs("shop")
    saved.make_up_for_what_was_left_out(server)
    contents.check(server)
    server.kill()
    assert contents.files_with_a_password(server.data_dir) == []
    assert stat.S_IMODE((server.data_dir / "state/secrets.key").stat().st_mode) == 0o600
    assert saved.format_of(server.data_dir) == saved.FORMATS[-1], "run scripts/make-data-fixture"


@pytest.mark.parametrize(
    "part", ["format", "images/format", "api-tokens.json", "logs", "objects.sqlite", "failed-messages.sqlite"]
)
def test_a_newer_part_is_refused_before_anything_is_changed(on_saved_folder, part):
    # A start would otherwise migrate this one, and clear what a crash left.
    server = on_saved_folder(1)
    state = server.data_dir / "state"
    (state / "artifacts/tmp/unfinished").touch()
    (server.data_dir / "endpoints.json").touch()
    if part == "logs":
        max(state.glob("logs/*/*/shop/*.jsonl")).write_text('{"hearthLog":99}\n')
    elif part.endswith(".sqlite"):
        execute(server, "PRAGMA journal_mode = WAL; PRAGMA user_version = 99", part)
    else:
        (state / part).write_text('{"format": 99}' if part.endswith(".json") else "99\n")
    message = refusal(server)
    assert f"state/{part}" in message and "has format 99" in message


def test_a_newer_format_that_is_only_in_the_log_of_a_crash_is_seen(on_saved_folder, tmp_path):
    server = on_saved_folder()
    for path in server.data_dir.glob("state/objects.sqlite*"):
        shutil.copy(path, tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / "objects.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
        for path in tmp_path.iterdir():
            shutil.copy(path, server.data_dir / "state")
    assert "has format 99" in refusal(server)


def test_a_key_outside_the_folder_works_and_a_missing_or_wrong_one_is_refused(on_saved_folder, tmp_path):
    server, key = on_saved_folder(), tmp_path / "key"
    shutil.move(server.data_dir / "state/secrets.key", key)
    assert "put it back, or name it with --key-file" in refusal(server)
    assert "their key is not at" in server.run("doctor", check=False).stdout
    assert "warning: the key of the Secrets is not at" in server.run("backup", tmp_path / "backup").stderr
    other = tmp_path / "other"
    server.args = ["--key-file", other]
    assert f"cannot read the key {other}" in refusal(server)
    other.write_text("short")
    assert "is no key" in refusal(server)
    other.write_text("x" * 32)
    assert "is not the key that the stored Secrets were encrypted with" in refusal(server)

    key.write_bytes(key.read_bytes().strip() + b" \r\n\n")
    server.args = ["--key-file", key]
    assert web.get(f"{server.start().gateway}/shop").text == f"second {contents.PASSWORD}"
    assert not (server.data_dir / "state/secrets.key").exists()


def test_a_secret_cannot_be_moved_to_another_name_on_disk(on_saved_folder):
    server = on_saved_folder()
    copy = "INSERT INTO objects SELECT resource, namespace, 'copy', 'u', body FROM objects WHERE name = 'db'"
    execute(server, copy)
    assert "Secret default/copy" in refusal(server)


def test_without_its_key_a_folder_serves_once_the_secrets_are_given_up(on_saved_folder):
    server = on_saved_folder()
    (server.data_dir / "state/secrets.key").unlink()
    # As docs/data.md has it.
    execute(
        server,
        """DELETE FROM owners WHERE dependant IN (SELECT uid FROM objects WHERE resource = 'secrets');
        DELETE FROM objects WHERE resource = 'secrets'""",
    )
    server.start().kubernetes().call("POST", f"{CORE}/secrets", contents.secret("new"))
    server.run("secret", "set", "db/password", stdin="newer")
    assert web.get(f"{server.gateway}/shop").text == "second newer"


def test_a_second_server_changes_no_file_of_the_first(make_server):
    first = make_server()
    second = make_server(env={"HEARTH_DATA_DIR": str(first.data_dir)}, start=False)
    second.data_dir = first.data_dir
    (first.data_dir / "state/artifacts/tmp/upload").touch()
    assert "another hearth is running" in refusal(second)
