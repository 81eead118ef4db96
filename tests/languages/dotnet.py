"""What the tests of .NET share."""

import shutil
from pathlib import Path

IMAGE = "ghcr.io/fission/dotnet8-env"


def sdk_folder() -> Path:
    root = Path(shutil.which("dotnet") or "dotnet").resolve().parent
    return max(root.glob("sdk/[0-9]*"), key=lambda it: int(it.name.split(".")[0]))
