"""Runs a broker for the benchmark, which has no clients of its own: python -m harness.brokers SORT FOLDER

Each line of input is a JSON list, with the name of a method of `Control` and its arguments. Each line of
output is a result. The broker ends with the input.
"""

import json
import sys
from pathlib import Path

from harness.brokers import SORTS, JetStream, Kafka


class Control:
    def __init__(self, broker: Kafka | JetStream):
        self._broker = broker

    def fill(self, topic: str, partitions: int, count: int, headers: dict[str, str]) -> int:
        """Makes a topic of numbered messages, and returns how many it holds."""
        self._broker.make_topic(topic, partitions)
        self._broker.send(topic, *(b"%0100d" % number for number in range(count)), headers=headers)
        return self._broker.count(topic)

    def trigger_spec(self, topic: str, reader: str) -> dict:
        """For a MessageQueueTrigger that reads from the start, as a group or consumer of that name."""
        own = {"consumerGroup" if isinstance(self._broker, Kafka) else "consumer": reader}
        metadata = self._broker.metadata(topic) | own
        return {"messageQueueType": self._broker.queue_type, "topic": topic, "metadata": metadata}


def main(sort: str, folder: str) -> None:
    with SORTS[sort](Path(folder)) as broker:
        control = Control(broker.start())
        for line in sys.stdin:
            method, *arguments = json.loads(line)
            print(json.dumps(getattr(control, method)(*arguments)), flush=True)


main(*sys.argv[1:])
