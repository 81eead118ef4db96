import sys
from pathlib import Path

import pytest

from bench.contenders import Program
from bench.errors import BenchError

SERVER = """
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

class Greeter(BaseHTTPRequestHandler):
    def do_GET(self):
        body = (sys.argv[2] + " " + self.headers["x-name"]).encode()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

HTTPServer(("127.0.0.1", int(sys.argv[1])), Greeter).serve_forever()
"""


def greeting_with(word: str, folder: Path) -> Program:
    (folder / "server.py").write_text(SERVER)
    return Program("greeter", (sys.executable, "server.py", Program.PORT, word), folder)


def test_a_program_is_timed_only_if_it_greets(tmp_path: Path) -> None:
    assert greeting_with("hello", tmp_path).start_milliseconds() > 0
    with pytest.raises(BenchError, match="got 200 b'goodbye"):
        greeting_with("goodbye", tmp_path).start_milliseconds()


def test_a_program_that_does_not_start_is_quoted(tmp_path: Path) -> None:
    with pytest.raises(BenchError, match="broken did not start\nno such library"):
        Program("broken", (sys.executable, "-c", "exit('no such library')"), tmp_path).start_milliseconds()
