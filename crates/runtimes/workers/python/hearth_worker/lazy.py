"""Attributes that are built when they are first used."""

from collections.abc import Callable
from typing import Any


class _Lazy:
    """functools.cached_property, without the lock that it takes before Python 3.12."""

    def __init__(self, build: Callable[[Any], Any]) -> None:
        self._build = build

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        value = self._build(instance)
        setattr(instance, self._name, value)
        return value


def lazy(build: Callable[[Any], Any]) -> Any:
    """Untyped, so that it can take the place of an attribute that a framework declares."""
    return _Lazy(build)
