from fastapi import Request
from fastapi.responses import PlainTextResponse


async def main(request: Request) -> PlainTextResponse:
    name = request.query_params.get("name", "world")
    print(f"greeting {name}")
    return PlainTextResponse(f"Hello, {name}!\n")
