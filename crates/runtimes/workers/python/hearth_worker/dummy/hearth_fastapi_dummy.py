"""The function that a FastAPI worker warms up with. It never waits, so each call is one turn of the loop."""

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse


async def main(request: Request) -> object:
    if request.url.path == "/response":
        return Response(await request.body(), 201)
    if request.url.path == "/json":
        return {"echo": await request.json()}
    if request.url.path == "/text":
        return PlainTextResponse(f"Hello, {request.query_params.get('name', 'world')}!\n")
    return "Hello, " + request.headers.get("User-Agent", request.headers["Host"])
