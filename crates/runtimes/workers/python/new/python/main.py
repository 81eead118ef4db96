from flask import request


def main() -> tuple[str, dict[str, str]]:
    name = request.args.get("name", "world")
    print(f"greeting {name}")
    return f"Hello, {name}!\n", {"Content-Type": "text/plain; charset=utf-8"}
