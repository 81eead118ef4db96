"""The table: what is sent to every subject, and what must come of it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

TEXT = "text/plain; charset=utf-8"
SECRET = "open sesame ✓"
VARIABLE = "a b=c; 'é'"
BINARY = b"\x00\x01\r\n\x7f\x80\xfe\xff\n"
# More than a frame, and than any credit. Each line differs, so that one out of place shows.
LARGE = b"".join(b"%015d\n" % number for number in range(3 * 65536))
LINES = "first\r\n\n  second, with %s, $HOME and \\n\n"
# Stands for the subject's own file in `log`, and for the Secret's file in `sent`.
FILE = "{file}"


@dataclass(frozen=True)
class Row:
    action: str
    # A list goes in chunks, with no length.
    sent: str | bytes | list[bytes] | None = None
    sent_type: str = TEXT
    sent_headers: Mapping[str, str] = field(default_factory=dict)
    method: str = ""
    query: str = ""
    status: int = 200
    # A dict is compared as JSON, and None is not compared.
    body: str | bytes | dict | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    log: tuple[str, ...] = ()


ROWS = {
    "text": Row("echo", LINES, body=LINES),
    "json": Row(
        "json",
        json.dumps({"name": 'Zoë "Z"', "numbers": [1, 2, 39]}, ensure_ascii=False, indent=1),
        "application/json",
        body={"name": 'Zoë "Z"', "sum": 42},
        headers={"Content-Type": "application/json"},
    ),
    "binary": Row("echo", BINARY, "application/octet-stream", body=BINARY),
    "empty": Row("echo", "", body=""),
    "large": Row("echo", LARGE, body=LARGE),
    # The cut is inside a character.
    "chunked": Row("echo", [b"caf\xc3", b"\xa9 ", b"au lait"], body="café au lait"),
    "non-ascii": Row("greet", "é 世界 🙂", body="Grüße, é 世界 🙂 ✓"),
    "method": Row("method", method="DELETE", body="DELETE"),
    "header": Row("header", sent_headers={"X-Note": "a: b=c"}, body="a: b=c", headers={"X-Reply": "a: b=c"}),
    "query": Row("query", query="first=1&q=caf%C3%A9+%26%20tea&last", body="café & tea"),
    "path": Row("path", body="42"),
    "status": Row("status", status=418, body="teapot"),
    "exception": Row("throw", status=500, log=("thrown on purpose", FILE)),
    "logs": Row("log", "noté", body="logged", log=("out noté", "err noté")),
    "secret-file": Row("file", FILE, body=SECRET),
    "secret-variable": Row("variable", "PASSWORD", body=SECRET),
    "variable": Row("variable", "MOTTO", body=VARIABLE),
    "sibling": Row("sibling", body="from another file"),
    "dependency": Row("dependency", body="from a dependency"),
}
