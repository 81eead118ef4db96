"""Turns an exception into the text of a FAILED frame."""

import os
from traceback import FrameSummary, TracebackException
from types import CodeType

_WORKER_PACKAGE = os.path.dirname(__file__) + os.sep
_MAX_SUMMARY = 1000
_MAX_STACK = 64 * 1024

_PYTHON_2_SYNTAX = (
    "Missing parentheses in call to",
    "multiple exception types must be parenthesized",
    "leading zeros in decimal integer literals",
)


class LoadError(Exception):
    """A function cannot be loaded, and the message says all there is to say."""


def describe(error: BaseException, code: str, function: object = None) -> bytes:
    """One line with the error and its place in `code`, then the stack from the user's first frame on.

    An error that passed through none of the user's frames, such as a bad return value, is placed at
    `function`.
    """
    if isinstance(error, LoadError):
        return _encode(str(error)[:_MAX_SUMMARY])

    report = TracebackException.from_exception(error)
    _trim_stacks(report, code)
    place = _place(error, report, code, function)
    summary = _summary(error) + (f" ({_short_path(place[0], code)}, line {place[1]})" if place else "")
    stack = "".join(report.format()).rstrip()
    if stack == _summary(error):
        return _encode(summary)
    if len(stack) > _MAX_STACK:
        stack = f"{stack[: _MAX_STACK // 2]}\n[...]\n{stack[-_MAX_STACK // 2 :]}"
    return _encode(f"{summary}\n{stack}")


def _summary(error: BaseException) -> str:
    try:
        message = str(error.msg if isinstance(error, SyntaxError) else error)
    except Exception:
        message = ""
    message = message.strip().partition("\n")[0][:_MAX_SUMMARY]
    if isinstance(error, SyntaxError) and message.startswith(_PYTHON_2_SYNTAX):
        message = f"this looks like Python 2, which is not supported: {message}"
    name = type(error).__name__
    return f"{name}: {message}" if message else name


def _place(
    error: BaseException, report: TracebackException, code: str, function: object
) -> tuple[str, int | None] | None:
    if isinstance(error, SyntaxError) and error.filename and error.lineno and _within(error.filename, code):
        return error.filename, error.lineno
    for frame in reversed(report.stack):
        if _within(frame.filename, code):
            return frame.filename, frame.lineno
    definition = getattr(function, "__code__", None)
    if isinstance(definition, CodeType):
        return definition.co_filename, definition.co_firstlineno
    return None


def _trim_stacks(report: TracebackException, code: str) -> None:
    pending = [report]
    while pending:
        current = pending.pop()
        frames = current.stack
        first = next((at for at, frame in enumerate(frames) if _within(frame.filename, code)), len(frames))
        frames[:] = [frame for frame in frames[first:] if not _is_machinery(frame)]
        pending += filter(None, (current.__cause__, current.__context__))


def _is_machinery(frame: FrameSummary) -> bool:
    return frame.filename.startswith((_WORKER_PACKAGE, "<frozen importlib"))


def _within(path: str, code: str) -> bool:
    return path == code or path.startswith(code + os.sep)


def _short_path(path: str, code: str) -> str:
    return os.path.basename(path) if path == code else path.removeprefix(code + os.sep)


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")
