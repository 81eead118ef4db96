"""A name server and an HTTPS server, for the far end of a test's network. They last until stdin closes.

Arguments: the address to listen on, the one name that resolves to it, and a PEM file with key and
certificate.
"""

import hashlib
import http.server
import random
import socket
import socketserver
import ssl
import struct
import sys
import threading

HEADER = struct.Struct("!HHHHHH")
ANSWERED, NO_SUCH_NAME = 0x8580, 0x8583
TYPE_A = CLASS_INTERNET = 1
POINTER_TO_QUESTION = 0xC000 | HEADER.size


def content(size: int) -> bytes:
    """The body at `/<size>`. It does not repeat, so a piece that is lost or moved shows."""
    return random.Random(size).randbytes(size)


def answer(query: bytes, name: str, address: str) -> bytes:
    name_end = query.index(b"\0", HEADER.size)
    question = query[HEADER.size : name_end + 5]
    is_known = question[:-5].lower() == b"".join(bytes([len(it)]) + it.encode() for it in name.split("."))
    record = b""
    if is_known and question.endswith(struct.pack("!HH", TYPE_A, CLASS_INTERNET)):
        record = struct.pack("!HHHIH", POINTER_TO_QUESTION, TYPE_A, CLASS_INTERNET, 0, 4)
        record += socket.inet_aton(address)
    flags = ANSWERED if is_known else NO_SUCH_NAME
    return HEADER.pack(HEADER.unpack_from(query)[0], flags, 1, bool(record), 0, 0) + question + record


class Site(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(b"from outside" if self.path == "/" else content(int(self.path[1:])))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.reply(hashlib.sha256(body).hexdigest().encode())

    def reply(self, body: bytes):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main(address: str, name: str, pem: str) -> None:
    class Names(socketserver.DatagramRequestHandler):
        def handle(self):
            self.wfile.write(answer(self.rfile.read(), name, address))

    class NamesOverTcp(socketserver.StreamRequestHandler):
        def handle(self):
            while length := self.rfile.read(2):
                reply = answer(self.rfile.read(int.from_bytes(length)), name, address)
                self.wfile.write(len(reply).to_bytes(2) + reply)

    names = socketserver.UDPServer((address, 53), Names)
    names_over_tcp = socketserver.TCPServer((address, 53), NamesOverTcp)
    site = socketserver.ThreadingTCPServer((address, 443), Site)
    site.daemon_threads = True
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    site.socket = tls.wrap_socket(site.socket, server_side=True)
    for server in (names, names_over_tcp, site):
        threading.Thread(target=server.serve_forever, daemon=True).start()
    print("ready", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
