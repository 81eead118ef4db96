"""nats-server, with plain subjects or with JetStream."""

import asyncio
import contextlib
import json
import ssl
from collections.abc import Awaitable, Callable
from typing import TypeVar

import nats
from nats.aio.client import Client
from nats.js.api import AckPolicy, ConsumerConfig

from harness.brokers.broker import PASSWORD, USER, Broker, Message, installed
from harness.waiting import PATIENCE

T = TypeVar("T")
BATCH = 1000


class Nats(Broker):
    """The server keeps nothing. `read` gives what has come since `make_topic`, until the server stops."""

    ready_words = "Server is ready"

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self._loop = self._belongings.enter_context(asyncio.Runner())
        self._belongings.callback(self._hang_up)
        self._client: Client | None = None
        self._heard: dict[str, list[Message]] = {}

    def _prepare(self):
        self._hang_up()
        # A client that lies idle between calls answers no ping.
        settings = {"listen": self.address, "jetstream": {"store_dir": "data"}, "ping_max": 1000}
        if self.is_secure:
            own = self.certificates
            settings["tls"] = {"cert_file": str(own.certificate), "key_file": str(own.key), "timeout": 30}
            settings["authorization"] = {"user": USER, "password": PASSWORD, "timeout": 30}
        (self.folder / "nats.conf").write_text(json.dumps(settings, indent=1))
        return [installed("nats") / "usr/sbin/nats-server", "--config", "nats.conf"]

    @property
    def url(self) -> str:
        return f"{'tls' if self.is_secure else 'nats'}://{self.address}"

    def metadata(self, topic):
        return {"natsServer": self.url}

    def call(self, action: Callable[[Client], Awaitable[T]]) -> T:
        """Runs it with a connected client of nats-py."""

        async def connected() -> T:
            if self._client is None:
                trust = ssl.create_default_context(cafile=self.certificates.authority)
                login = {"user": USER, "password": PASSWORD, "tls": trust} if self.is_secure else {}
                self._client = await nats.connect(
                    self.url, allow_reconnect=False, connect_timeout=PATIENCE, **login
                )
            return await action(self._client)

        return self._loop.run(connected())

    def _hang_up(self) -> None:
        if client := self._client:
            self._client = None
            self._loop.run(asyncio.wait_for(_close(client), PATIENCE))

    def make_topic(self, topic, partitions=1):
        heard = self._heard.setdefault(topic, [])

        async def note(it) -> None:
            heard.append(Message(it.data, it.headers or {}))

        async def listen(client: Client) -> None:
            await client.subscribe(topic, cb=note)
            await _round_trip(client)

        self.call(listen)

    def send(self, topic, *bodies, headers=None):
        async def publish(client: Client) -> None:
            for body in bodies:
                await client.publish(topic, body, headers=headers)
            await _round_trip(client)

        self.call(publish)

    def read(self, topic):
        self.call(_round_trip)
        return list(self._heard[topic])


class JetStream(Nats):
    """Each topic is a stream of the same name."""

    queue_type = "nats-jetstream"

    def metadata(self, topic):
        return super().metadata(topic) | {"stream": topic, "consumer": topic}

    def make_topic(self, topic, partitions=1, **config):
        self.call(
            lambda it: it.jetstream(timeout=PATIENCE).add_stream(name=topic, subjects=[topic], **config)
        )

    def send(self, topic, *bodies, headers=None):
        async def publish(client: Client) -> None:
            # The stream drops what it cannot keep up with, so the last of each batch waits for its receipt.
            for number, body in enumerate(bodies, 1):
                if number % BATCH and number < len(bodies):
                    await client.publish(topic, body, headers=headers)
                else:
                    await client.jetstream(timeout=PATIENCE).publish(topic, body, headers=headers)

        self.call(publish)

    def count(self, topic: str) -> int:
        return self.call(lambda it: it.jetstream(timeout=PATIENCE).stream_info(topic)).state.messages

    def committed(self, consumer: str) -> int:
        """How far all is acknowledged, in the stream of the same name."""
        found = self.call(lambda it: it.jetstream(timeout=PATIENCE).consumer_info(consumer, consumer))
        return found.ack_floor.stream_seq

    def read(self, topic):
        heard, count = self._heard.setdefault(topic, []), self.count(topic)

        async def catch_up(client: Client) -> None:
            inbox = await client.subscribe(client.new_inbox())
            rest = ConsumerConfig(
                deliver_subject=inbox.subject,
                deliver_policy="by_start_sequence",
                opt_start_seq=len(heard) + 1,
                ack_policy=AckPolicy.NONE,
            )
            await client.jetstream(timeout=PATIENCE).add_consumer(topic, rest)
            while len(heard) < count:
                it = await inbox.next_msg(PATIENCE)
                heard.append(Message(it.data, it.headers or {}))
            await inbox.unsubscribe()

        if len(heard) < count:
            self.call(catch_up)
        return list(heard)


async def _round_trip(client: Client) -> None:
    # The first ping may overtake what waits in the client's buffer.
    for _ in range(2):
        await client.flush(PATIENCE)


async def _close(client: Client) -> None:
    with contextlib.suppress(OSError):
        await client.close()
