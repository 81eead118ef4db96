"""Does what a test asks from inside a sandbox, and reports the result or the error. probe.js is its twin."""

import errno
import hashlib
import http.client
import http.server
import multiprocessing
import os
import socket
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

from flask import request

TIMEOUT = 20
TEXT_SHOWN = 1000


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def detach(title):
    subprocess.Popen([title, "600"], executable="sleep", start_new_session=True)


def listen(text):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(text.encode())

    server = http.server.HTTPServer(("0.0.0.0", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


def fetch(url, options):
    parts = urlsplit(url)
    if parts.scheme == "https":
        tls = ssl.create_default_context(cafile=options.get("ca"))
        if options.get("unverified"):
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        connection = http.client.HTTPSConnection(parts.netloc, timeout=TIMEOUT, context=tls)
    else:
        connection = http.client.HTTPConnection(parts.netloc, timeout=TIMEOUT)
    sent = os.urandom(options.get("upload", 0))
    connection.request("POST" if sent else "GET", parts.path, sent or None)
    response = connection.getresponse()
    body = response.read()
    return {
        "status": response.status,
        "text": body[:TEXT_SHOWN].decode(errors="replace"),
        "sent": hashlib.sha256(sent).hexdigest(),
        "received": hashlib.sha256(body).hexdigest(),
    }


def negate_in(make_pool, number):
    with make_pool(2) as pool:
        return next(iter(pool.map(int.__neg__, [number])))


def hold_memory(mebibytes, seconds):
    held = b"x" * (mebibytes << 20)
    time.sleep(seconds)
    return len(held) >> 20


def compute(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass


ACTIONS = {
    "read": lambda path: Path(path).read_text(errors="replace"),
    "write": lambda path, text: Path(path).write_text(text),
    "list": os.listdir,
    "link": os.readlink,
    "signal": os.kill,
    "environment": lambda: dict(os.environ),
    "code_path": lambda: __file__,
    "resolve": socket.gethostbyname,
    "negate_in_thread": lambda number: negate_in(ThreadPoolExecutor, number),
    "negate_in_process": lambda number: negate_in(multiprocessing.Pool, number),
    **{action.__name__: action for action in (run, detach, listen, fetch, hold_memory, compute)},
}


def error_code(error):
    """As Node.js names it."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return "UNABLE_TO_VERIFY_LEAF_SIGNATURE"
    if isinstance(error, http.client.RemoteDisconnected | ssl.SSLEOFError):
        return "ECONNRESET"
    if isinstance(error, socket.gaierror) and error.errno == socket.EAI_NONAME:
        return "ENOTFOUND"
    return repr(error) if isinstance(error, ssl.SSLError) else errno.errorcode.get(error.errno, repr(error))


def main():
    action, *arguments = request.get_json()
    try:
        return {"value": ACTIONS[action](*arguments)}
    except OSError as error:
        return {"error": error_code(error)}
    except subprocess.CalledProcessError as error:
        return {"error": error.stderr}
