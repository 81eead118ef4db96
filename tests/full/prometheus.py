"""Debian's Prometheus, scraping one server."""

import contextlib
import json
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from harness import PATIENCE, Server, wait_until, web


def program(name: str) -> Path:
    path = Path(os.environ.get("PROMETHEUS_DIR", "/usr/bin"), name)
    assert path.is_file(), f"{path} does not exist; run scripts/test --full, or set PROMETHEUS_DIR"
    return path


class Prometheus:
    def __init__(self, url: str):
        self.url = url

    def ask(self, path: str, **parameters: str):
        return web.get(f"{self.url}/api/v1/{path}?{urlencode(parameters)}").json()["data"]

    def values(self, query: str) -> list[float]:
        """Waits until there are any. A scrape that runs out of time leaves none until the next."""
        try:
            result = wait_until(lambda: self.ask("query", query=query)["result"])
        except AssertionError as error:
            raise AssertionError(f"no answer to {query}") from error
        return [float(it["value"][1]) for it in result]


@contextlib.contextmanager
def scraping(server: Server, folder: Path) -> Iterator[Prometheus]:
    job = {"job_name": "hearth", "static_configs": [{"targets": [urlsplit(server.internal).netloc]}]}
    config, log = folder / "prometheus.yml", folder / "prometheus.log"
    config.write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}))
    flags = [
        f"--config.file={config}",
        f"--storage.tsdb.path={folder}/tsdb",
        "--web.listen-address=127.0.0.1:0",
    ]
    with log.open("w") as output:
        process = subprocess.Popen([program("prometheus"), *flags], stdout=output, stderr=output)
    try:
        wait_until(lambda: "ready to receive web requests" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        address = wait_until(lambda: re.search(r'"Listening on" address=(\S+)', log.read_text()))
        yield Prometheus(f"http://{address[1]}")
    finally:
        process.kill()
        process.wait(PATIENCE)
