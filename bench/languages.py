"""The languages that are measured, on the interpreters that hearth finds."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bench.processes import output_of

FUNCTIONS = Path(__file__).with_name("functions")


@dataclass(frozen=True)
class Language:
    title: str
    # The Environment that `hearth deploy` writes.
    environment: str
    kubeless_runtime: str
    suffix: str
    # Processes beside the pool's workers, from which those are forked.
    templates: int
    print_executable: tuple[str, ...]

    @cached_property
    def interpreter(self) -> Path:
        """The real executable, so that no baseline pays for a version manager's shim."""
        return Path(output_of(self.print_executable)).resolve()

    def source(self, function: str) -> Path:
        return FUNCTIONS / f"{function}{self.suffix}"


PYTHON = Language(
    "Python", "python", "python3.8", ".py", 1, ("python3", "-ISc", "import sys; print(sys._base_executable)")
)
NODE = Language("Node", "node", "nodejs14", ".js", 0, ("node", "-p", "process.execPath"))
LANGUAGES = (PYTHON, NODE)
