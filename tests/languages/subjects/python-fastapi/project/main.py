import asyncio
import os
import sys
from pathlib import Path

import greeting
import sibling
from fastapi import Request, Response


async def handle(request: Request):
    body = await request.body()
    match request.headers["event-type"]:
        case "echo":
            return Response(body)
        case "greet":
            return Response(f"Grüße, {body.decode()} ✓")
        case "json":
            data = await request.json()
            return {"name": data["name"], "sum": sum(data["numbers"])}
        case "method":
            return Response(request.method)
        case "header":
            return Response(request.headers["X-Note"], headers={"X-Reply": request.headers["X-Note"]})
        case "query":
            return Response(request.query_params["q"])
        case "path":
            return Response(request.headers["X-Fission-Params-Id"])
        case "status":
            return Response("teapot", 418)
        case "throw":
            raise RuntimeError("thrown on purpose")
        case "hang":
            await asyncio.sleep(3600)
        case "log":
            print("out", body.decode())
            print("err", body.decode(), file=sys.stderr)
            return Response("logged")
        case "file":
            return Response(Path(body.decode()).read_bytes())
        case "variable":
            return Response(os.environ[body.decode()])
        case "sibling":
            return Response(sibling.TEXT)
        case "dependency":
            return Response(greeting.TEXT)
