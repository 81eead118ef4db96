"""A function that echoes a number. It fails at random and for some numbers, and holds others at a gate."""

import os
import random
import socket

from flask import request

FAILURE_RATE = 0.01


def main():
    number = request.get_data(as_text=True)
    if number in os.environ["HELD"].split():
        host, port, gate, _ = os.environ["GATE"].split()
        with socket.create_connection((host, int(port))) as connection:
            connection.sendall(f"{gate}-{number}\n".encode())
            connection.recv(1)
    if number in os.environ["POISON"].split() or random.random() < FAILURE_RATE:
        return "failed", 500
    return number
