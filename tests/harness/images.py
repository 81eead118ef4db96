"""Builds container images, and the archives that `hearth image import` reads."""

import gzip
import hashlib
import io
import json
import platform
import struct
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.paths import Files, as_bytes
from harness.server import Server

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
MODIFIED = 1_700_000_000
OCI = {
    "index": "application/vnd.oci.image.index.v1+json",
    "manifest": "application/vnd.oci.image.manifest.v1+json",
    "config": "application/vnd.oci.image.config.v1+json",
    "plain": "application/vnd.oci.image.layer.v1.tar",
    "gzip": "application/vnd.oci.image.layer.v1.tar+gzip",
    "zstd": "application/vnd.oci.image.layer.v1.tar+zstd",
}
DOCKER = {
    "index": "application/vnd.docker.distribution.manifest.list.v2+json",
    "manifest": "application/vnd.docker.distribution.manifest.v2+json",
    "config": "application/vnd.docker.container.image.v1+json",
    "gzip": "application/vnd.docker.image.rootfs.diff.tar.gzip",
}

Entry = tuple[tarfile.TarInfo, bytes]


def digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def entry(path: str, kind: bytes, content: bytes = b"", **fields) -> Entry:
    info = tarfile.TarInfo(path)
    for name, value in {"type": kind, "size": len(content), "mtime": MODIFIED, **fields}.items():
        setattr(info, name, value)
    return info, content


def file(path: str, content: str | bytes = "", mode: int = 0o644, **fields) -> Entry:
    return entry(path, tarfile.REGTYPE, as_bytes(content), mode=mode, **fields)


def folder(path: str, mode: int = 0o755) -> Entry:
    return entry(path, tarfile.DIRTYPE, mode=mode)


def symlink(path: str, target: str | Path) -> Entry:
    return entry(path, tarfile.SYMTYPE, linkname=str(target))


def hard_link(path: str, target: str | Path) -> Entry:
    return entry(path, tarfile.LNKTYPE, linkname=str(target))


def tar(*entries: Entry) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for info, content in entries:
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def tar_of(files: Files) -> bytes:
    return tar(*(file(path, content) for path, content in files.items()))


def zstd(content: bytes) -> bytes:
    """Frames of one stored block each, between frames that are to be skipped, as in `zstd:chunked`."""
    skipped = struct.pack("<II", 0x184D2A50, 4) + b"note"
    frames = [skipped]
    for start in range(0, len(content), 4096):
        block = content[start : start + 4096]
        head = struct.pack("<IBI", 0xFD2FB528, 0xA0, len(block)) + (len(block) << 3 | 1).to_bytes(3, "little")
        frames += [head, block, skipped]
    return b"".join(frames)


PACKERS = {"plain": bytes, "gzip": lambda content: gzip.compress(content, 1, mtime=0), "zstd": zstd}


@dataclass
class Blob:
    media_type: str
    content: bytes
    # What it names, if it is a manifest or an index.
    parts: Sequence["Blob"] = ()

    @classmethod
    def listing(cls, media_type: str, parts: Sequence["Blob"], **fields) -> "Blob":
        return cls(
            media_type, json.dumps({"schemaVersion": 2, "mediaType": media_type, **fields}).encode(), parts
        )

    @property
    def digest(self) -> str:
        return digest(self.content)

    def descriptor(self, **more) -> dict:
        return {"mediaType": self.media_type, "digest": self.digest, "size": len(self.content), **more}

    def with_all_parts(self) -> list["Blob"]:
        """In an order that a registry accepts them in."""
        return [*(blob for part in self.parts for blob in part.with_all_parts()), self]


def image(
    *layers: bytes,
    config: Mapping | None = None,
    packing: str = "gzip",
    types: Mapping[str, str] = OCI,
    architecture: str = ARCHITECTURE,
    diff_ids: Sequence[str] | None = None,
    **overrides,
) -> Blob:
    """The manifest of an image with these tar files. `overrides` go into each layer's descriptor."""
    rootfs = {"type": "layers", "diff_ids": diff_ids or [digest(layer) for layer in layers]}
    about = {"os": "linux", "architecture": architecture, "rootfs": rootfs, "config": config}
    first = Blob(types["config"], json.dumps(about).encode())
    packed = [Blob(types[packing], PACKERS[packing](layer)) for layer in layers]
    described = [blob.descriptor(**overrides) for blob in packed]
    return Blob.listing(types["manifest"], [first, *packed], config=first.descriptor(), layers=described)


def index(by_platform: Mapping[str, Blob], types: Mapping[str, str] = OCI) -> Blob:
    """Keys are such as `linux/arm/v7`."""
    entries = [
        blob.descriptor(platform=dict(zip(["os", "architecture", "variant"], name.split("/"), strict=False)))
        for name, blob in by_platform.items()
    ]
    return Blob.listing(types["index"], list(by_platform.values()), manifests=entries)


def oci_layout(named: Mapping[str, Blob], annotation: str = "org.opencontainers.image.ref.name") -> dict:
    """The files, for `tar_of`."""
    entries = [blob.descriptor(annotations={annotation: name}) for name, blob in named.items()]
    blobs = [blob for top in named.values() for blob in top.with_all_parts()]
    return {f"blobs/{blob.digest.replace(':', '/')}": blob.content for blob in blobs} | {
        "oci-layout": '{"imageLayoutVersion": "1.0.0"}',
        "index.json": Blob.listing(OCI["index"], [], manifests=entries).content,
    }


def docker_save(manifest: Blob, *names: str) -> bytes:
    """As Docker wrote it before version 25, with a link for a layer that occurs again."""
    config, *layers = manifest.parts
    config_file = f"{config.digest.removeprefix('sha256:')}.json"
    paths = [f"{number}/layer.tar" for number in range(len(layers))]
    entries = [file(config_file, config.content)]
    for path, layer in zip(paths, layers, strict=True):
        first = paths[layers.index(layer)]
        entries.append(file(path, layer.content) if first == path else symlink(path, f"../{first}"))
    listing = [{"Config": config_file, "RepoTags": names or None, "Layers": paths}]
    return tar(*entries, file("manifest.json", json.dumps(listing)))


def load(server: Server, archive: bytes, *flags: str, check: bool = True):
    """Runs `hearth image import`."""
    path = server.folder / "image.tar"
    path.write_bytes(archive)
    return server.run("image", "import", path, *flags, check=check)


def stored(server: Server) -> dict[str, dict]:
    """`hearth image list -o json`, by name."""
    return {entry["name"]: entry for entry in json.loads(server.run("image", "list", "-o", "json").stdout)}


def store_folder(server: Server) -> Path:
    return server.data_dir / "state/images"


def layer_root(server: Server, layer: bytes) -> Path:
    return store_folder(server) / "layers" / digest(layer).removeprefix("sha256:") / "root"
