"""The catalogue of workers, and what hearth has installed for them."""

from pathlib import Path

import yaml

from harness.paths import WORKERS, cache_dir

# Each worker's entry, and the `folder` that it is in.
CATALOGUE = {
    entry["name"]: entry | {"folder": path.parent}
    for path in sorted(WORKERS.glob("*/catalogue.yaml"))
    for entry in yaml.safe_load(path.read_text())
}


def installed_libraries(worker: str, version: str) -> Path:
    """Told from those of the folder's other workers, and from older ones, by the copies of its manifests."""
    source, names = CATALOGUE[worker]["folder"], CATALOGUE[worker]["installer"]["manifests"]
    manifests = [it for name in names for it in (source / name, *(source / name).rglob("*")) if it.is_file()]

    def is_made_from_them(folder: Path) -> bool:
        copies = {it: folder / it.relative_to(source) for it in manifests}
        return all(copy.is_file() and copy.read_bytes() == it.read_bytes() for it, copy in copies.items())

    found = list(filter(is_made_from_them, cache_dir().glob(f"{source.name}-{version}-libraries-*")))
    assert found, f"hearth has not installed the libraries of {worker} for version {version}"
    return max(found, key=lambda it: it.stat().st_mtime)
