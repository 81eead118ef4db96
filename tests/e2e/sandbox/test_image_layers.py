"""Stored layers, as root and as an ordinary user, and what the kernel makes of them in an overlay."""

import json
import os
import stat
import subprocess
import tarfile

import pytest
from harness import images, wait_until
from harness.images import entry, file, folder, hard_link, layer_root, store_folder, symlink, tar

SANDBOX_ID = 65530
MOUNT_AND_LIST = """
import json, os, pathlib, subprocess, sys
options = f"userxattr,lowerdir={sys.argv[1]}"
subprocess.run(["mount", "-t", "overlay", "-o", options, "none", sys.argv[2]], check=True)
os.chdir(sys.argv[2])
files = [pathlib.Path(top, name) for top, _, names in os.walk(".") for name in names]
print(json.dumps({str(path): path.read_text() for path in files}))
"""


@pytest.fixture(scope="module")
def hearth(user):
    with user.serve() as server:
        yield server


def load(hearth, *layers: bytes, check: bool = True):
    return images.load(hearth, images.docker_save(images.image(*layers), "localhost/app:1"), check=check)


def test_an_overlay_of_the_layers_is_the_image(hearth, user):
    old = ["kept", "gone", "changed", "opaque/old", "removed/old", "again/old", "late/old", "both"]
    lower = tar(*(file(path, "old") for path in old))
    upper = tar(
        *(file(path) for path in [".wh.gone", ".wh.removed", ".wh.again", "only-here/.wh.nothing"]),
        *(
            file(path, "new")
            for path in ["changed", "opaque/new", "again/new", "late/new", "both", "/rooted"]
        ),
        *(file(path) for path in ["opaque/.wh..wh..opq", ".wh.late", ".wh.both", ".wh..wh.plnk/1"]),
    )
    load(hearth, lower, upper)
    lower_dirs = f"{layer_root(hearth, upper)}:{layer_root(hearth, lower)}"
    private = ["unshare", "--mount", *([] if user.uid == 0 else ["--map-root-user"])]
    command = [*user.switch(), *private, "/usr/bin/python3", "-c", MOUNT_AND_LIST, lower_dirs, hearth.home]
    new = ["changed", "opaque/new", "again/new", "late/new", "both", "rooted"]
    assert json.loads(subprocess.check_output(command, cwd="/")) == {"kept": "old"} | dict.fromkeys(
        new, "new"
    )


def test_modes_and_links_are_kept_but_no_privilege(hearth, user):
    attributes = {"SCHILY.xattr.user.overlay.redirect": "/etc"}
    layer = tar(
        folder("tmp", 0o1777),
        folder("usr/bin", 0o555),
        file("usr/bin/su", "program", 0o6755, uid=0, pax_headers=attributes),
        symlink("bin", "usr/bin"),
        hard_link("bin/sudo", "bin/su"),
        symlink("run", "/var/run"),
        folder("closed", 0),
        file("long/" + "é" * 100, mode=0o400),
        entry("pipe", tarfile.FIFOTYPE),
        entry("null", tarfile.CHRTYPE, devmajor=1, devminor=3),
    )
    assert "device files, which are left out: 1" in load(hearth, layer).stderr
    root = layer_root(hearth, layer)
    modes = {"tmp": "drwxrwxrwt", "usr": "drwxr-xr-x", "usr/bin": "dr-xr-xr-x", "usr/bin/su": "-rwxr-xr-x"}
    modes |= {"closed": "d---------", "long/" + "é" * 100: "-r--------", "pipe": "prw-r--r--"}
    assert {path: stat.filemode((root / path).lstat().st_mode) for path in modes} == modes
    assert {(root / path).lstat().st_uid for path in [".", "run", *modes]} == {user.uid or SANDBOX_ID}
    assert {(root / path).lstat().st_mtime for path in ["usr/bin", "usr/bin/su", "run"]} == {images.MODIFIED}
    assert (root / "usr/bin/sudo").samefile(root / "usr/bin/su") and os.readlink(root / "run") == "/var/run"
    assert not (root / "null").exists() and "user.overlay.redirect" not in os.listxattr(root / "usr/bin/su")
    assert stat.S_IMODE(store_folder(hearth).stat().st_mode) == 0o700
    hearth.run("image", "prune")
    assert not root.exists() and not list((store_folder(hearth) / "tmp").iterdir())


def test_a_layer_that_escapes_is_refused(hearth):
    # From tmp/<staging>/root in the store, up to the server's own folder.
    home, climb = hearth.home, "../" * 6 + "home"
    for entries, cause in [
        ([file(f"{climb}/canary", "changed")], "escapes the layer's root by its path"),
        ([file(f"a/../{climb}/.wh.canary")], "escapes the layer's root by its path"),
        ([symlink("a", home), file("a/canary", "changed")], "root through a symbolic link"),
        ([symlink("a", climb), file("a/new")], "root through a symbolic link"),
        ([symlink("a", "."), symlink("b", "a/.."), file("b/new")], "root through a symbolic link"),
        ([folder("a/b"), symlink("a", home), file("a/.wh..wh..opq")], "root through a symbolic link"),
        ([symlink("a", home), hard_link("b", "a/canary")], "root through a symbolic link"),
        ([hard_link("a", f"{climb}/canary")], "root through a hard link"),
        ([hard_link("a", home / "canary")], "escapes the layer through a hard link"),
        ([file(".wh...")], "a whiteout that names no file"),
        ([symlink(".", home)], "would replace the layer's root"),
        ([symlink("a", "b"), symlink("b", "a"), file("a/c")], "a loop of symbolic links"),
        ([file("a"), file("a/b")], "below a file"),
        ([file("a" * 300)], "name is too long"),
        ([file("a" * (2 << 20))], "header is over 1 MiB"),
    ]:
        result = load(hearth, tar(*entries), check=False)
        assert result.returncode == 1 and cause in result.stderr
        assert not layer_root(hearth, tar(*entries)).exists()
    assert {path.name: path.read_text() for path in home.iterdir()} == {"canary": hearth.canary}
    wait_until(lambda: not list((store_folder(hearth) / "tmp").iterdir()))


def test_a_link_is_replaced_and_never_written_through(hearth):
    canary = hearth.home / "canary"
    before = canary.stat()
    layer = tar(
        symlink("a", canary),
        file("a", "own", 0o600),
        folder("b/canary", 0o700),
        symlink("b", hearth.home),
        symlink("c", canary),
        hard_link("d", "c"),
    )
    load(hearth, layer)
    assert (layer_root(hearth, layer) / "a").read_text() == "own"
    assert canary.stat().st_ctime_ns == before.st_ctime_ns
