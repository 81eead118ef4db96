"""`hearth backup` and `hearth restore`."""

import contextlib
import gzip
import hashlib
import io
import os
import random
import sqlite3
import stat
import subprocess
import tarfile
from pathlib import Path

import pytest
from e2e.data import contents, saved
from harness import PATIENCE, Server, apps, images, manifests, wait_until, web
from harness.kubernetes import CORE


@pytest.fixture(scope="module")
def backup(hearth_binary, tmp_path_factory) -> bytes:
    """Of a stopped server."""
    stopped = Server(hearth_binary, tmp_path_factory.mktemp("stopped"))
    saved.unpack(saved.FORMATS[-1], stopped.data_dir)
    before = contents.fingerprint(stopped.data_dir)
    stopped.run("backup", stopped.folder / "backup")
    assert contents.fingerprint(stopped.data_dir) == before
    return (stopped.folder / "backup").read_bytes()


def restore(server: Server, backup: bytes) -> subprocess.CompletedProcess:
    (server.folder / "backup").write_bytes(backup)
    return server.run("restore", server.folder / "backup", check=False)


def describe(top: Path) -> dict[str, tuple]:
    def of(path: Path) -> tuple:
        about = path.lstat()
        content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        marks = os.listxattr(path, follow_symlinks=False)
        owner = None if path.is_char_device() else about.st_uid
        return about.st_mode, owner, about.st_nlink, int(about.st_mtime), content, sorted(marks)

    return {str(path.relative_to(top)): of(path) for path in top.rglob("*")}


def test_an_unreadable_volume_is_left_out_and_only_a_folder_keeps_setgid(make_server, tmp_path):
    server, other, volumes = make_server(start=False), make_server(start=False), "state/claims/default"
    saved.unpack(saved.FORMATS[-1], server.data_dir)
    shared, closed = (server.data_dir / volumes / name for name in ("shared", "closed"))
    shared.mkdir(parents=True)
    (shared / "program").touch()
    for path in (shared, shared / "program"):
        path.chmod(0o6775)
    closed.mkdir(0)
    if os.geteuid() == 0:
        server.client_prefix = ["setpriv", "--inh-caps=-all", "--bounding-set=-dac_override,-dac_read_search"]
    made = server.run("backup", tmp_path / "backup", check=False)
    closed.rmdir()
    assert made.returncode == 1 and str(closed) in made.stderr
    other.run("restore", tmp_path / "backup")
    restored = describe(other.data_dir / volumes)
    assert [stat.S_IMODE(restored[it][0]) for it in ("shared", "shared/program")] == [0o2775, 0o775]


def test_a_backup_of_a_live_server_serves_in_another_folder(make_server, python_libraries, tmp_path):
    live, file = make_server(), tmp_path / "backup.tar.gz"
    contents.fill(live)
    odd = images.tar(
        images.folder("closed", 0o500),
        images.file("closed/" + "long" * 50, "text", 0o400),
        images.hard_link("same", "closed/" + "long" * 50),
        images.symlink("out", "/etc/./passwd"),
        images.symlink("far", "../" * 60),
        images.file("etc/.wh.gone"),
        images.file("var/.wh..wh..opq"),
        images.entry("pipe", tarfile.FIFOTYPE, mode=0o600),
    )
    apps.load(live, "dev.local/odd:1", images.image(odd))
    (tmp_path / "private").write_text("not the volume's")
    (live.data_dir / "state/claims/default/kept/link").symlink_to(tmp_path / "private")
    live.run("token", "create", "pipeline")
    file.write_text("an older backup")

    assert "the key of the Secrets" in live.run("backup", file).stderr
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert sorted(tmp_path.iterdir()) == [file, tmp_path / "private"]
    unpacked = gzip.decompress(file.read_bytes())
    assert not contents.reveals_a_password(unpacked) and b"not the volume's" not in unpacked
    assert contents.files_with_a_password(live.data_dir) == []

    other = make_server(start=False)
    other.run("restore", file)
    assert describe(images.layer_root(other, odd)) == describe(images.layer_root(live, odd))
    contents.check(other.start())
    assert other.kubernetes().token == live.kubernetes().token
    assert "pipeline" in other.run("token", "list").stdout


def test_nothing_is_collected_while_a_backup_is_read(make_server):
    live, draw = make_server("--keep-unused=1"), random.Random(0).randbytes
    api, code = live.kubernetes(), [draw(1 << 20) for _ in range(3)]
    for number, content in enumerate(code):
        package = manifests.package(f"code-{number}", "none", "")
        package["spec"]["deployment"] = live.upload(content)
        api.call("POST", "/apis/fission.io/v1/namespaces/default/packages", package)
    apps.load(live, "dev.local/unused:1", images.image(images.tar_of({"a": "b"})))
    blobs = live.data_dir / "state/artifacts/blobs"

    # It stands still once the pipe is full.
    with subprocess.Popen(live.command("backup", "-"), env=live.env, stdout=subprocess.PIPE) as reading:
        start = reading.stdout.read(1)
        for number in range(len(code)):
            api.call("DELETE", f"/apis/fission.io/v1/namespaces/default/packages/code-{number}")
        api.call("POST", f"{CORE}/configmaps", manifests.config_map("later"))
        assert "a backup is being made" in live.run("image", "prune", check=False).stderr
        url = f"{live.internal}/v1/archive?id={hashlib.sha256(code[0]).hexdigest()}"
        wait_until(lambda: "a backup" in web.request(url, "DELETE", headers=live.authorization).text)
        # A collection removes a build's record that leads nowhere, and does so last.
        for blob in blobs.iterdir():
            os.utime(blob, (0, 0))
        for _ in range(2):
            (record := blobs.with_name("builds") / ("0" * 64)).symlink_to("../blobs/0")
            wait_until(lambda: not record.is_symlink())
        assert len(list(blobs.iterdir())) == len(code)
        whole = start + reading.stdout.read()
    wait_until(lambda: not list(blobs.iterdir()))

    other = make_server(start=False)
    subprocess.run(other.command("restore", "-"), env=other.env, input=whole, check=True, timeout=PATIENCE)
    other.start()
    assert [other.download(hashlib.sha256(it).hexdigest()) for it in code] == code
    assert "later" not in other.kubernetes().names(f"{CORE}/configmaps")


def test_a_backup_without_the_key_says_so_and_needs_it(on_saved_folder, make_server, tmp_path):
    stopped, other = on_saved_folder(), make_server(start=False)
    key = stopped.data_dir / "state/secrets.key"
    assert "no key" in stopped.run("backup", tmp_path / "backup", "--without-key").stderr
    assert key.read_bytes().strip() not in gzip.decompress((tmp_path / "backup").read_bytes())
    assert "--key-file" in other.run("restore", tmp_path / "backup").stderr
    other.args = ["--key-file", key]
    assert web.get(f"{other.start().gateway}/shop").text == f"second {contents.PASSWORD}"
    # One that is in the folder but is not in use must not pass for the key.
    (other.data_dir / "state/secrets.key").write_text("x" * 32)
    assert "no key" in other.run("backup", tmp_path / "backup").stderr


def test_a_backup_before_an_upgrade_keeps_the_older_format(on_saved_folder, make_server):
    stopped, other = on_saved_folder(1), make_server(start=False)
    assert "unencrypted Secrets" in stopped.run("backup", stopped.folder / "backup").stderr
    assert "--key-file" not in other.run("restore", stopped.folder / "backup").stderr
    assert saved.format_of(other.data_dir) == 1


def test_failed_messages_are_backed_up_with_what_is_still_in_their_log(on_saved_folder, make_server):
    stopped, other, name = on_saved_folder(), make_server(start=False), "state/failed-messages.sqlite"
    with contextlib.closing(sqlite3.connect(stopped.data_dir / name)) as record:
        record.executescript("PRAGMA journal_mode = WAL; CREATE TABLE failures AS SELECT 'kept'")
        stopped.run("backup", stopped.folder / "backup")
    other.run("restore", stopped.folder / "backup")
    with contextlib.closing(sqlite3.connect(other.data_dir / name)) as record:
        assert list(record.execute("SELECT * FROM failures")) == [("kept",)]


def test_a_backup_goes_only_to_a_plain_file_outside_the_folder(on_saved_folder, make_server, tmp_path):
    stopped = on_saved_folder()
    os.mkfifo(tmp_path / "pipe")
    for place, words in [
        (tmp_path / "pipe", "not a plain file"),
        (tmp_path / "no/such", "does not exist"),
        (stopped.data_dir / "state/objects.sqlite", "lies in what is backed up"),
    ]:
        assert words in stopped.run("backup", place, check=False).stderr
    assert (
        "holds no server's data" in make_server(start=False).run("backup", tmp_path / "b", check=False).stderr
    )
    assert [it.name for it in tmp_path.iterdir()] == ["pipe"]


def test_a_restore_needs_an_empty_folder(backup, make_server):
    server = make_server()
    assert "another hearth is running" in restore(server, backup).stderr
    server.stop()
    before = contents.fingerprint(server.data_dir)
    assert "is not empty" in restore(server, backup).stderr
    assert contents.fingerprint(server.data_dir) == before


def test_a_restore_that_was_killed_leaves_no_folder_to_serve_and_can_be_repeated(backup, make_server):
    server = make_server(start=False)
    with subprocess.Popen(server.command("restore", "-"), env=server.env, stdin=subprocess.PIPE) as cut:
        cut.stdin.write(backup[:-100])
        cut.stdin.flush()
        wait_until((server.data_dir / ".restoring/objects.sqlite").exists)
        assert "under way" in restore(server, backup).stderr
        cut.kill()
    server.launch()
    assert server.wait() == 1 and "cut short" in server.stderr()
    assert restore(server, backup).returncode == 0
    assert [it.name for it in server.data_dir.iterdir()] == ["state"]


def rewritten(backup: bytes, *added: images.Entry, **replaced: str) -> bytes:
    """With a checksum that matches. Keywords are the last parts of entries' names."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=io.BytesIO(backup)) as old, tarfile.open(fileobj=buffer, mode="w") as new:
        for info in old.getmembers()[:-1]:
            if (text := replaced.get(Path(info.name).stem.replace("-", "_"))) is not None:
                info.size = len(text)
            new.addfile(
                info, io.BytesIO(text.encode()) if text else old.extractfile(info) if info.isfile() else None
            )
        for info, content in added:
            new.addfile(info, io.BytesIO(content))
        last = images.file("checksum", "0" * 64)[0]
        summed = hashlib.sha256(buffer.getvalue() + last.tobuf()).hexdigest()
        new.addfile(last, io.BytesIO(summed.encode()))
    return gzip.compress(buffer.getvalue())


def test_a_bad_backup_is_refused_and_leaves_nothing(backup, make_server, tmp_path):
    server, volume = make_server(start=False), "state/claims/default/kept"
    (tmp_path / "outside").write_text("as it was")
    unpacked = gzip.decompress(backup)
    for bad, words in [
        (b"", "not a file that"),
        (gzip.compress(images.tar_of({"other": "file"})), "not a file that"),
        (backup[: len(backup) // 2], "cut short or damaged"),
        (backup[:-1], "cut short or damaged"),
        (gzip.compress(unpacked[:-2048]), "ends before its checksum"),
        (gzip.compress(unpacked.replace(b"on the volume", b"on the Volume")), "checksum does not match"),
        (rewritten(backup, hearth_backup='{"format": 99}'), "the backup has format 99"),
        (rewritten(backup, format="99"), "has format 99"),
        (rewritten(backup, images.file("state/../../escaped")), "leads out"),
        (rewritten(backup, images.file(str(tmp_path / "escaped"))), "leads out"),
        (
            rewritten(backup, images.symlink(f"{volume}/a", tmp_path), images.file(f"{volume}/a/b")),
            "leads out",
        ),
        (
            rewritten(backup, images.symlink(f"{volume}/a", tmp_path / "b"), images.file(f"{volume}/a")),
            "same path",
        ),
        (rewritten(backup, images.hard_link(f"{volume}/a", tmp_path / "outside")), "hard link to no file"),
        (rewritten(backup, images.hard_link(f"{volume}/a", "state/secrets.key")), "hard link to no file"),
        (rewritten(backup, images.symlink("state/instances", tmp_path)), "no link or special file"),
    ]:
        result = restore(server, bad)
        assert result.returncode == 1 and words in result.stderr, (words, result.stderr)
        assert [it.name for it in server.folder.iterdir()] == ["backup"]
    assert [(it.name, it.read_text()) for it in tmp_path.iterdir()] == [("outside", "as it was")]
    assert restore(server, rewritten(backup)).returncode == 0


def test_root_restores_for_the_owner_of_the_place(backup, make_server):
    server = make_server(start=False)
    owner = 4321 if os.geteuid() == 0 else os.geteuid()
    os.chown(server.folder, owner, -1)
    assert restore(server, backup).returncode == 0
    assert {path.lstat().st_uid for path in [server.data_dir, *server.data_dir.rglob("*")]} == {owner}
