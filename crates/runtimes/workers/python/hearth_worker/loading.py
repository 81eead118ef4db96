"""Finds the user's function in a file or a folder."""

import importlib
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import FunctionType, ModuleType

from .failures import LoadError

# The name under which Fission loads a single file.
SINGLE_FILE_MODULE = "mod"

_MAX_LISTED = 20


def load_function(code: str, entrypoint: str) -> Callable[..., object]:
    """The module that `entrypoint` names counts only when `code` is a folder."""
    module_name, dot, function_name = (entrypoint or "main").rpartition(".")
    if not dot:
        module_name = "main"
    forget_finders(code)
    module = _import_from_folder(code, module_name) if os.path.isdir(code) else _import_lone_file(code)
    return function_in(module, function_name, code)


def forget_finders(code: str) -> None:
    """PYTHONPATH may name a part of the code, which Python found missing when this worker started."""
    for known in [path for path in sys.path_importer_cache if path.startswith(code)]:
        del sys.path_importer_cache[known]


def function_in(module: ModuleType, function_name: str, code: str) -> Callable[..., object]:
    try:
        function: object = getattr(module, function_name)
    except AttributeError:
        raise LoadError(_explain_missing_function(module, function_name, code)) from None
    if not callable(function):
        kind = type(function).__name__
        raise LoadError(f"{function_name!r} in {_title(module, code)} is not callable: its type is {kind}")
    return function


def required_arguments(function: object) -> int:
    """By position, for a plain function. Far cheaper than its signature."""
    if type(function) is not FunctionType:
        return 0
    return function.__code__.co_argcount - len(function.__defaults__ or ())


def _import_lone_file(path: str) -> ModuleType:
    try:
        return _import_file(path)
    except ModuleNotFoundError as error:
        error.msg = f"{error.msg}; the code is one file, and other files or a requirements.txt need a folder"
        raise


def _import_file(path: str) -> ModuleType:
    loader = SourceFileLoader(SINGLE_FILE_MODULE, path)
    module = _register_module(loader)
    source = loader.get_data(path)
    if b"\0" in source:
        raise LoadError("the code is a binary or UTF-16 file; it must be Python source in UTF-8, or a zip")
    # Compiling bytes honours a byte order mark and a coding comment.
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


def _register_module(loader: SourceFileLoader) -> ModuleType:
    module = sys.modules[loader.name] = ModuleType(loader.name)
    module.__spec__ = ModuleSpec(loader.name, loader, origin=loader.path)
    module.__spec__.has_location = True
    module.__file__ = loader.path
    module.__loader__ = loader
    module.__package__ = ""
    return module


def _import_from_folder(folder: str, name: str) -> ModuleType:
    # Last, as in Fission: a bundled copy of Flask must not replace the one that serves the request.
    sys.path.append(folder)
    if module := import_if_plain(folder, name):
        return module

    if (only := _only_entry(folder)) is not None:
        if only.is_dir():
            # A zip of the folder itself, not of what is in it. The entrypoint may start at either.
            is_inside = _has_module(only.path, name) and not _has_module(folder, name)
            sys.path.insert(-1 if is_inside else len(sys.path), only.path)
        elif "." not in only.name:
            # A build turns a single file into a folder that holds it, still with no extension.
            return _import_file(only.path)
    return import_by_search(folder, name)


def is_taken(name: str) -> bool:
    """Whether Python or the worker has a top-level module of that name."""
    return name in sys.modules or name in sys.stdlib_module_names


def import_if_plain(folder: str, name: str) -> ModuleType | None:
    """Searching the whole path costs more than the rest of loading, and mostly the result is plain."""
    stem = f"{folder}/{name}"
    if "." in name or is_taken(name) or not os.access(f"{stem}.py", os.R_OK) or os.access(stem, os.F_OK):
        return None
    loader = SourceFileLoader(name, f"{stem}.py")
    module = _register_module(loader)
    loader.exec_module(module)
    return module


def import_by_search(folder: str, name: str) -> ModuleType:
    """`folder` is on the import path, and is where the module should be."""
    if not all(name.split(".")):
        raise LoadError(f"the entrypoint's module {name!r} is not a module name")
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise LoadError(_explain_missing_module(folder, name)) from None


def _only_entry(folder: str) -> os.DirEntry[str] | None:
    with os.scandir(folder) as entries:
        first = next(entries, None)
        return first if next(entries, None) is None else None


def _has_module(folder: str, name: str) -> bool:
    stem = f"{folder}/{name.replace('.', '/')}"
    return os.path.isfile(f"{stem}.py") or os.path.isfile(f"{stem}/__init__.py")


def _explain_missing_module(folder: str, name: str) -> str:
    path = name.replace(".", "/")
    nearest = os.path.dirname(path)
    while nearest and not os.path.isdir(f"{folder}/{nearest}"):
        nearest = os.path.dirname(nearest)
    entries = [
        entry.name + "/" if entry.is_dir() else entry.name
        for entry in os.scandir(f"{folder}/{nearest}")
        if not entry.name.startswith((".", "__pycache__"))
    ]
    entries.sort(key=lambda entry: (not entry.endswith(".py"), entry))
    holder = f"{nearest}/" if nearest else "it"
    return f"the code has no module {name!r} ({path}.py); {holder} holds {_listing(entries)}"


def _explain_missing_function(module: ModuleType, name: str, code: str) -> str:
    problem = f"{_title(module, code)} has no function {name!r}"
    if not _path(module).startswith(code):
        return f"{problem}: that module comes with Python or the runtime, so give yours another name"
    functions = [
        key
        for key, value in vars(module).items()
        if type(value) is FunctionType and value.__module__ == module.__name__
    ]
    return f"{problem}; it defines {_listing(functions)}"


def _path(module: ModuleType) -> str:
    # A namespace package has a folder but no file.
    return getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), "")


def _title(module: ModuleType, code: str) -> str:
    path = _path(module)
    if path == code:
        return "the code"
    return path.removeprefix(code + os.sep) if path.startswith(code) else f"module {module.__name__!r}"


def _listing(names: list[str]) -> str:
    rest = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(names[:_MAX_LISTED]) + rest if names else "none"
