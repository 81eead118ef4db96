"""What probe.py does that depends on the framework, as an async FastAPI function."""

import asyncio
import hashlib
import itertools
import logging
import sys
import uuid

from fastapi import Request
from fastapi.responses import JSONResponse, Response, StreamingResponse
from starlette.background import BackgroundTask

INSTANCE = uuid.uuid4().hex
MEBIBYTE = 1 << 20
LOOP_AT_IMPORT = asyncio.get_running_loop()


async def wait_at_gate(query):
    reader, writer = await asyncio.open_connection(query["host"], int(query["port"]))
    writer.write(f"{query['gate']} {INSTANCE}\n".encode())
    await reader.read(1)
    writer.close()


async def events(query):
    for number in range(3):
        yield f"data: {number}\n\n"
        await wait_at_gate(query)
    if "fail" in query:
        raise ValueError("a private particular")


async def ticks():
    try:
        for number in itertools.count():
            yield f"{number}\n"
    finally:
        print("the stream was closed")


def download(mebibytes):
    for number in range(mebibytes):
        print(f"producing {number}")
        yield bytes([number % 256]) * MEBIBYTE


async def main(request: Request) -> Response | dict:
    query, result = request.query_params, {"instance": INSTANCE}
    match request.url.path:
        case "/hold":
            await wait_at_gate(query)
        case "/events":
            return StreamingResponse(events(query), media_type="text/event-stream")
        case "/ticks":
            return StreamingResponse(ticks())
        case "/download":
            return StreamingResponse(download(int(query["mebibytes"])))
        case "/digest":
            if "gate" in query:
                await wait_at_gate(query)
            total = hashlib.sha256()
            async for chunk in request.stream():
                total.update(chunk)
            result["sha256"] = total.hexdigest()
        case "/later":
            return JSONResponse(result, background=BackgroundTask(wait_at_gate, query))
        case "/say":
            logging.debug("too quiet")
            request.app.logger.info("logged %s", query["text"])
            print(query["text"])
        case "/throw":
            raise ValueError("a private particular")
        case "/exit":
            sys.exit(7)
        case "/loop":
            result["same"] = asyncio.get_running_loop() is LOOP_AT_IMPORT
    return result
