"""Where the tests find things, and how they put code on disk."""

import hashlib
import io
import tarfile
import textwrap
import zipfile
from collections.abc import Mapping
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
WORKERS = REPOSITORY / "crates/runtimes/workers"
LIBRARY_PINS = [
    "python/requirements.txt",
    "python/requirements-fastapi.txt",
    "python/requirements-kubeless.txt",
    "node/package.json",
    "node/package-lock.json",
    "node/kubeless/package-lock.json",
]

Files = Mapping[str, str | bytes]


def cache_dir() -> Path:
    """Outlives a run, as installing is slow. Its name follows the pins, so it holds no older install."""
    pins = b"".join((WORKERS / name).read_bytes() for name in LIBRARY_PINS)
    return REPOSITORY / "target/test-cache" / hashlib.sha256(pins).hexdigest()[:12]


def as_bytes(content: str | bytes) -> bytes:
    """Text loses its indentation and leading blank lines, so that it can be written inline."""
    return content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()


def write_files(folder: Path, files: Files) -> Path:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def zipped(files: Files) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            # ZipInfo has a fixed date, so equal files make equal archives.
            archive.writestr(zipfile.ZipInfo(name), as_bytes(content), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def zipped_folder(folder: Path) -> bytes:
    """Keeps the files' modes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            entry = zipfile.ZipInfo(str(path.relative_to(folder)))
            entry.external_attr = path.stat().st_mode << 16
            archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def unzip(archive: bytes, folder: Path) -> None:
    """Keeps the files' modes."""
    with zipfile.ZipFile(io.BytesIO(archive)) as opened:
        for entry in opened.infolist():
            Path(opened.extract(entry, folder)).chmod(entry.external_attr >> 16 & 0o777 or 0o755)


def tarred(files: Files, compression: str) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(as_bytes(content))
            archive.addfile(entry, io.BytesIO(as_bytes(content)))
    return buffer.getvalue()


def write_zip(path: Path, files: Files) -> Path:
    path.write_bytes(zipped(files))
    return path
