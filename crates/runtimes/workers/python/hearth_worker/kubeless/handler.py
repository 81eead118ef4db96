"""Finds the function that a handler such as `src/api/user.get` names."""

import inspect
import os
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType

from ..failures import LoadError
from ..loading import (
    forget_finders,
    function_in,
    import_by_search,
    import_if_plain,
    is_taken,
    required_arguments,
)


def load_handler(code: str, handler: str) -> Callable[..., object]:
    path, _, function_name = handler.rpartition(".")
    if not (path and function_name):
        raise LoadError(f"the handler {handler!r} must have the form module.function")
    forget_finders(code)
    # First, as in Kubeless, whose own tutorial names its module `test`.
    sys.path.insert(0, code)
    module = _import_from_subfolder(code, path) if "/" in path else _import(code, path)
    function = function_in(module, function_name, code)
    if inspect.iscoroutinefunction(function):
        raise LoadError(f"{handler} is async; make it a plain def, which may call asyncio.run()")
    if not _takes_two_arguments(function):
        raise LoadError(f"{handler} must take two arguments, (event, context)")
    return function


def _import(folder: str, name: str) -> ModuleType:
    return import_if_plain(folder, name) or import_by_search(folder, name)


def _import_from_subfolder(code: str, path: str) -> ModuleType:
    """As part of a package where it can be one, and with its siblings importable by their bare names."""
    *folders, name = parts = os.path.normpath(path).strip("/").split("/")
    if ".." in parts:
        raise LoadError(f"the handler's module {path!r} is outside the code")
    if not folders:
        return _import(code, name)
    folder = os.path.join(code, *folders)
    # Last, so that src/api/types.py does not hide Python's own.
    sys.path.append(folder)
    is_package = not is_taken(folders[0]) and not any("." in it for it in folders)
    if is_package or not os.path.isdir(folder):
        return import_by_search(code, ".".join(parts))
    return _import(folder, name)


def _takes_two_arguments(function: object) -> bool:
    """Only a plain function is judged."""
    if type(function) is not FunctionType:
        return True
    code = function.__code__
    has_room = code.co_argcount >= 2 or bool(code.co_flags & inspect.CO_VARARGS)
    return has_room and required_arguments(function) <= 2
