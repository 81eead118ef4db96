"""Starts one worker without a template: `python3 -S main.py LIBRARIES [--fastapi | --kubeless] [--warm]`."""

import gc
import os
import sys
from zipimport import zipimporter


def open_archive(libraries: str) -> list[str]:
    """In a pod, the pinned packages that are nothing but Python come as one file."""
    archive = f"{libraries}/modules.zip"
    if not os.path.exists(archive):
        return []

    class Importer(zipimporter):
        def __init__(self, path: str) -> None:
            if not path.startswith(archive):
                raise ImportError
            super().__init__(path)

        def invalidate_caches(self) -> None:
            """It never changes, and would be read again once for each package in it."""

    sys.path_hooks.insert(0, Importer)
    return [archive]


def main() -> None:
    warm = sys.argv[-1] == "--warm"
    libraries, *of_image = sys.argv[1].split(":")
    sys.path += [libraries, *open_archive(libraries), *of_image]

    # Imports make many objects and almost no garbage.
    gc.disable()
    import hearth_worker

    framework = hearth_worker.import_framework(sys.argv[2:])
    if warm:
        hearth_worker.preload(framework)
    gc.freeze()
    gc.enable()
    hearth_worker.serve(framework, warm)


if __name__ == "__main__":
    main()
