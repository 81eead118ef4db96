"""Starts one worker without a template: `python3 -S main.py LIBRARIES [--fastapi] [--warm]`."""

import gc
import sys


def main() -> None:
    warm = sys.argv[-1] == "--warm"
    sys.path.extend(sys.argv[1].split(":"))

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
