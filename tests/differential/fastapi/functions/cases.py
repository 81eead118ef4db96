"""A function with many behaviours. The query's `case` chooses one."""

import dataclasses
import datetime
import decimal
import enum
import hashlib
import uuid
from pathlib import Path

from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, RedirectResponse, StreamingResponse
from pydantic import BaseModel, Field

LARGE = bytes(range(256)) * 12_000
PROXYS_HEADERS = ("x-fission-", "x-forwarded-", "forwarded")


class Item(BaseModel):
    name: str = Field(alias="itemName")
    made: datetime.date = datetime.date(2020, 1, 2)


@dataclasses.dataclass
class Point:
    x: int
    y: int


class Colour(enum.Enum):
    RED = "red"


def throw(error):
    raise error


def with_cookies():
    response = JSONResponse("cookies", 201)
    response.set_cookie("a", "1", httponly=True)
    response.set_cookie("b", "two words", max_age=5)
    return response


async def parts():
    for part in ("one", b"", "é", LARGE):
        yield part


ANSWERS = {
    "text": lambda: "é",
    "none": lambda: None,
    "bytes": lambda: b"bytes",
    "number": lambda: 1.5,
    "dict": lambda: {"b": [1, None], "a": {"é": True}},
    "tuple": lambda: ("not a status", 201),
    "generator": lambda: (number for number in range(3)),
    "model": lambda: [Item(itemName="a")],
    "encoded": lambda: [Point(1, 2), Colour.RED, decimal.Decimal("1.5"), uuid.UUID(int=1), Path("/a"), {1}],
    "large_json": lambda: list(range(100_000)),
    "response": lambda: Response("plain", 202, {"X-Latin": "é", "X-Empty": ""}),
    "large_response": lambda: Response(LARGE, media_type="application/x-large"),
    "html": lambda: HTMLResponse("<p>é</p>"),
    "no_content": lambda: Response(status_code=204),
    "not_modified": lambda: Response(status_code=304),
    "error_status": lambda: Response("mine", 500),
    "redirect": lambda: RedirectResponse("/else where"),
    "cookies": with_cookies,
    "sync_stream": lambda: StreamingResponse(iter([b"a", "b"]), 206, media_type="text/csv"),
    "async_stream": lambda: StreamingResponse(parts()),
    "empty_stream": lambda: StreamingResponse(iter([])),
    "sized_stream": lambda: StreamingResponse(iter([b"a", b"b"]), headers={"Content-Length": "2"}),
    "http_exception": lambda: throw(HTTPException(404)),
    "detailed_exception": lambda: throw(HTTPException(401, {"why": "no"}, {"WWW-Authenticate": "Bearer"})),
    "bodiless_exception": lambda: throw(HTTPException(304)),
    "validation_error": lambda: throw(RequestValidationError([{"loc": ["query"], "msg": "missing"}])),
}

FAILURES = {
    "exception": lambda: throw(KeyError("boom")),
    "unencodable": lambda: object(),
    "not_a_number": lambda: float("nan"),
    "invalid_model": lambda: Item(),
}


def describe(request: Request):
    return {
        "type": f"{type(request).__module__}.{type(request).__name__}",
        "method": request.method,
        "url": str(request.url),
        "base_url": str(request.base_url),
        "path": request.scope["path"],
        "raw_path": request.scope["raw_path"],
        "path_params": request.path_params,
        "query": request.query_params.multi_items(),
        "headers": sorted(item for item in request.headers.items() if not item[0].startswith(PROXYS_HEADERS)),
        "cookies": request.cookies,
        "client": request.client.host,
        "asgi": request.scope["asgi"],
        "scope": sorted(request.scope),
    }


def sync_main(request: Request):
    case = request.query_params.get("case")
    if case == "file":
        # The two servers' copies of this file differ in age.
        return FileResponse(
            __file__, headers={"ETag": '"tag"', "Last-Modified": "Thu, 02 Jan 2020 00:00:00 GMT"}
        )
    return {**ANSWERS, **FAILURES}[case]() if case else describe(request)


async def async_main(request: Request):
    match request.query_params.get("case"):
        case "request":
            return [hashlib.sha256(await request.body()).hexdigest(), await request.is_disconnected()]
        case "json":
            return await request.json()
        case "form":
            async with request.form() as form:
                return [
                    (
                        name,
                        value if isinstance(value, str) else hashlib.sha256(await value.read()).hexdigest(),
                    )
                    for name, value in form.multi_items()
                ]
    return sync_main(request)
