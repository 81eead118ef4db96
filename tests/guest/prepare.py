"""Puts in a folder what the guest has no network to fetch: prepare.py BINARY FOLDER."""

import sys
import tempfile
from pathlib import Path

from harness import REPOSITORY, Server, apps, images

binary, folder = map(Path, sys.argv[1:])
(folder / "image.tar").write_bytes(images.tar_of(images.oci_layout({apps.SERVER_IMAGE: apps.image()})))

with tempfile.TemporaryDirectory() as scratch:
    # The guest has Debian's Python.
    settings = {"PATH": "/usr/bin:/bin", "HEARTH_CACHE_DIR": str(folder / "cache")}
    server = Server(binary, Path(scratch), env=settings)
    try:
        server.start().deploy(REPOSITORY / "examples/hello")
    finally:
        server.stop()
