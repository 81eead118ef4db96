"""What a server's /metrics and its history for charts say."""

import json
import re
from urllib.parse import urlencode

from harness import web
from harness.server import Server

SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)=("(?:[^"\\]|\\.)*")')


class Scrape:
    """The samples that have all of `labels`, at one moment."""

    def __init__(self, server: Server, **labels: str):
        text = web.get(f"{server.internal}/metrics", headers=server.authorization).text
        lines = (line for line in text.splitlines() if not line.startswith("#"))
        samples = (
            (metric, {key: json.loads(it) for key, it in LABEL.findall(own or "")}, float(value))
            for metric, own, value in (SAMPLE.fullmatch(line).groups() for line in lines)
        )
        self.samples = [it for it in samples if labels.items() <= it[1].items()]

    def by(self, metric: str, *keys: str) -> dict:
        """Its values, added up by one label or by a tuple of several."""
        sums = {}
        for _, labels, value in (it for it in self.samples if it[0] == metric):
            key = labels[keys[0]] if len(keys) == 1 else tuple(labels[it] for it in keys)
            sums[key] = sums.get(key, 0) + value
        return sums

    def total(self, metric: str) -> float:
        return sum(self.by(metric).values())


def series(server: Server, path: str = "", **query) -> web.Reply:
    """A list is a parameter that is repeated."""
    url = f"{server.internal}/hearth/v1/series{path}?{urlencode(query, doseq=True)}"
    return web.request(url, headers=server.authorization)
