"""The life of a worker: announce itself, load one function, then leave the requests to its adapter."""

import json
import os
import time
from typing import NoReturn

from .failures import LoadError, describe
from .frames import FAILED, LOAD, LOADED, READY, Connection, ProtocolError, encode
from .framework import Framework


def run(framework: Framework, connection: Connection, tickets: int) -> NoReturn:
    connection.send(encode(READY))
    kind, _, _, _, payload = connection.receive()
    if kind != LOAD:
        raise ProtocolError(f"the first frame is of kind {kind}, not LOAD")
    order = json.loads(payload)
    code = os.path.abspath(order["code"])
    try:
        if order["convention"] != framework.convention:
            raise LoadError(f"this Python worker has no calling convention named {order['convention']!r}")
        _set_variables(order.get("env") or {})
        adapter = framework.load(code, order.get("entrypoint") or "")
    except BaseException as error:
        connection.send(encode(FAILED, 0, describe(error, code)))
        # Exiting now could make hearth report the exit instead of its cause.
        while True:
            connection.receive()
    connection.send(encode(LOADED, argument=adapter.serial))
    adapter.serve(connection, tickets)


def _set_variables(variables: dict[str, str]) -> None:
    for name, value in variables.items():
        os.environ[name] = value
    if "TZ" in variables:
        time.tzset()
