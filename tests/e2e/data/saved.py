"""The saved data folders, one for each format. As a program, it saves one that HEARTH_BIN writes."""

import contextlib
import json
import os
import shutil
import sqlite3
import sys
import tarfile
import tempfile
from pathlib import Path

from e2e.data import contents
from harness import Server, apps, images, knative, wait_until

FOLDERS = Path(__file__).with_name("folders")
FORMATS = sorted(int(path.name.split("-")[1].split(".")[0]) for path in FOLDERS.glob("format-*.tar.gz"))


def unpack(number: int, data_dir: Path) -> None:
    with tarfile.open(FOLDERS / f"format-{number}.tar.gz") as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall(data_dir, numeric_owner=True)


def format_of(data_dir: Path) -> int:
    """Of a copy, since opening a database changes its files."""
    with tempfile.TemporaryDirectory() as copy:
        for path in data_dir.glob("state/objects.sqlite*"):
            shutil.copy(path, copy)
        with contextlib.closing(sqlite3.connect(f"{copy}/objects.sqlite")) as database:
            [(of_objects,)] = database.execute("PRAGMA user_version")
    of_folder = data_dir / "state/format"
    return max(of_objects, int(of_folder.read_text()) if of_folder.exists() else 0)


def leave_out_what_is_of_this_machine(server: Server) -> None:
    """The image with a compiled program is large and for one processor, so the tests import it again."""
    shutil.rmtree(images.layer_root(server, apps.layer("server")).parent)
    for path in images.store_folder(server).glob("names/*"):
        if "notes" not in json.loads(path.read_text())["name"]:
            path.unlink()
    (server.data_dir / "state/reserve").unlink(missing_ok=True)


def make_up_for_what_was_left_out(server: Server) -> None:
    """The saved Revision is pinned to the program as another compiler built it, so it gets a successor."""
    image = apps.load(server)
    template = {"metadata": {"annotations": {"example.com/rebuilt": image}}}
    server.kubernetes().call("PATCH", f"{knative.SERVING}/services/box", {"spec": {"template": template}})


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uname = member.gname = ""
    return member


def save(binary: Path, scratch: Path) -> Path:
    server = Server(binary, scratch)
    try:
        contents.fill(server.start())
        descendants = server.descendants()
    finally:
        # A killed server leaves the harder folder, with writes in the database's log.
        server.kill()
    wait_until(lambda: not any(process.is_alive() for process in descendants))
    leave_out_what_is_of_this_machine(server)
    for path in contents.files_in(server.data_dir):
        for place in (scratch, Path.home(), Path.cwd(), Path(sys.base_prefix)):
            assert f"{place}/".encode() not in path.read_bytes(), f"{path} names {place}"
    place = FOLDERS / f"format-{format_of(server.data_dir)}.tar.gz"
    if place.exists():
        sys.exit(f"{place} exists, and a saved folder never changes; raise the format first")
    with tarfile.open(place, "w:gz") as archive:
        archive.add(server.data_dir / "state", "state", filter=anonymous)
    return place


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(save(Path(os.environ["HEARTH_BIN"]).resolve(), Path(folder)))
