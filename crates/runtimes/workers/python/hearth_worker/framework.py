"""What the worker needs of the web framework that functions are written for."""

import logging
from collections.abc import Callable
from typing import Final, NamedTuple, NoReturn, Protocol

from .frames import Connection

# What both of Fission's Python servers route to a function, and how they log.
METHODS: Final = ("GET", "POST", "PUT", "HEAD", "OPTIONS", "DELETE")
LOG_FORMAT: Final = logging.Formatter("%(asctime)s - %(levelname)s - %(message)s")
# Where they listen.
SERVER: Final = ("127.0.0.1", 8888)


class Adapter(Protocol):
    """A loaded function, and the way that its platform calls it."""

    @property
    def serial(self) -> bool:
        """Whether a call occupies the whole worker until it returns."""

    def serve(self, connection: Connection, tickets: int) -> NoReturn: ...


class Framework(NamedTuple):
    # Takes the path of the code and the entrypoint.
    load: Callable[[str, str], Adapter]
    start_logging: Callable[[], None]
    # Worth importing before a fork.
    shared_modules: tuple[str, ...]
    # The module in `dummy` to rehearse with, and what undoes its loading.
    dummy: str
    forget_function: Callable[[], None]
    # As LOAD names it.
    convention: str = "fission"
    # Whether the code may be one file instead of a folder.
    takes_lone_file: bool = True
