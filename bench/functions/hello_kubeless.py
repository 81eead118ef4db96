from typing import Any


def main(event: dict[str, Any], context: dict[str, Any]) -> str:
    name: str = event["extensions"]["request"].headers["x-name"]
    return "hello " + name
