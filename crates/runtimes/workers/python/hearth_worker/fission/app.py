"""The Flask application that a function sees as `current_app`."""

import logging
import os
import sys
from collections.abc import Callable
from typing import IO, Any, Final

from flask import Flask, Response, request, signals
from werkzeug.exceptions import InternalServerError
from werkzeug.wsgi import FileWrapper

from ..framework import LOG_FORMAT, METHODS, SERVER
from ..wsgi import base_environ

_ENDPOINT: Final = "userfunc_call"
_FILE_BLOCK: Final = 64 * 1024

# What the user's code has changed about the application, by name.
_changes: Final[set[str]] = set()
_flask_attributes: Final[set[str]] = set()


def _wrap_file(file: IO[bytes], block_size: int = _FILE_BLOCK) -> FileWrapper:
    return FileWrapper(file, max(block_size, _FILE_BLOCK))


ENVIRON: Final = base_environ(*SERVER) | {"wsgi.file_wrapper": _wrap_file}


class FunctionApp(Flask):
    """Notes whatever would make a shortcut past Flask's dispatch give a different answer."""

    def __setattr__(self, name: str, value: object) -> None:
        if name in _flask_attributes:
            _changes.add(name)
        super().__setattr__(name, value)

    def _check_setup_finished(self, f_name: str) -> None:
        super()._check_setup_finished(f_name)
        _changes.add(f_name)

    def handle_exception(self, e: Exception) -> Response:
        if self._find_error_handler(InternalServerError(), request.blueprints):
            return super().handle_exception(e)
        # hearth logs the error and writes the reply.
        signals.got_request_exception.send(self, _async_wrapper=self.ensure_sync, exception=e)
        raise


# Fission's application is named after its script, and so is its logger.
app: Final = FunctionApp("server", static_folder=None, root_path="/", instance_path="/instance")
app.add_url_rule("/", _ENDPOINT, methods=METHODS)
app.add_url_rule("/<path:path>", _ENDPOINT, methods=METHODS)
_RULES: Final = {rule.rule: rule for rule in app.url_map.iter_rules()}
ROOT_RULE: Final = _RULES["/"]
PATH_RULE: Final = _RULES["/<path:path>"]

_log_handler: Final = logging.StreamHandler(sys.stdout)
_log_handler.setFormatter(LOG_FORMAT)
logging.getLogger(app.name).addHandler(_log_handler)

_changes.clear()
_flask_attributes.update({*dir(app)} - {"_got_first_request", "root_path", "logger"})
_ORIGINAL_DISPATCH: Final = (Flask.__call__, Flask.wsgi_app, Flask.full_dispatch_request)

# Live views, all empty until something wants a part in every request.
HOOKS: Final = (
    _changes,
    app.before_request_funcs,
    app.after_request_funcs,
    app.teardown_request_funcs,
    app.teardown_appcontext_funcs,
    signals.request_started.receivers,
    signals.request_finished.receivers,
    signals.request_tearing_down.receivers,
    signals.got_request_exception.receivers,
    signals.appcontext_pushed.receivers,
    signals.appcontext_popped.receivers,
    signals.appcontext_tearing_down.receivers,
)


def start_logging() -> None:
    logging.getLogger().setLevel(logging.DEBUG)
    _log_handler.setStream(sys.stdout)


def configure(code: str) -> None:
    """Applies what depends on the function's place and variables, before its code runs."""
    app.root_path = code if os.path.isdir(code) else os.path.dirname(code)
    if dsn := os.environ.get("SENTRY_DSN"):
        import sentry_sdk
        from sentry_sdk.integrations.flask import FlaskIntegration

        sentry_sdk.init(dsn=dsn, integrations=[FlaskIntegration()])


def finish_setup(function: Callable[[], Any]) -> None:
    app.view_functions[_ENDPOINT] = lambda **_: function()
    app._got_first_request = True
    # Tracing libraries replace these on the class.
    if (Flask.__call__, Flask.wsgi_app, Flask.full_dispatch_request) != _ORIGINAL_DISPATCH:
        _changes.add("wsgi_app")


def reopen_setup() -> None:
    app.view_functions.pop(_ENDPOINT, None)
    app._got_first_request = False
