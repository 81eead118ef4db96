"""A WebSocket handler that does what each message asks, or else echoes it. room.js is its twin."""

import os
import time
import uuid

VERSION = "first"
INSTANCE = uuid.uuid4().hex
MEBIBYTE = 1 << 20


def main(ws, clients):
    ws.send(f"{VERSION} {INSTANCE}")
    while (message := ws.receive()) is not None:
        command, _, argument = message.partition(" ") if isinstance(message, str) else ("", "", "")
        if command == "all":
            for client in clients:
                client.send(argument)
        elif command == "count":
            ws.send(str(len(clients)))
        elif command == "close":
            ws.close(int(argument))
        elif command == "throw":
            raise ValueError("a private particular")
        elif command == "exit":
            os._exit(7)
        elif command == "block":
            ws.send("blocking")
            time.sleep(float(argument))
        elif command == "download":
            for number in range(int(argument)):
                print(f"producing {number}")
                ws.send(bytes([number % 256]) * MEBIBYTE)
        else:
            ws.send(message)
    print(f"closed with {ws.status}")
