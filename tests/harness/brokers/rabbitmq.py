"""RabbitMQ, on an Erlang that is unpacked beside it, and with a port mapper of its own."""

import contextlib
import itertools
import socket
import subprocess
import warnings
from collections.abc import Iterator

import pika
from pika.adapters.blocking_connection import BlockingChannel

from harness.brokers.broker import PASSWORD, USER, Broker, Message, installed
from harness.waiting import PATIENCE, wait_until

# One scheduler that does not spin, and small tables.
FRUGAL = "+S 1 +SDcpu 1 +SDio 2 +sbwt none +sbwtdcpu none +sbwtdio none +P 65536 +Q 4096"
LOOPBACK_ONLY = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"


class RabbitMq(Broker):
    """A topic is a durable queue. Both listeners want the password. The plain one's URL holds it."""

    queue_type = "rabbitmq"
    has_secure_listener = True
    ready_words = "Server startup complete"

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self._erlang = installed("rabbitmq") / "usr/lib/erlang"
        [self._programs] = self._erlang.glob("erts-*/bin")
        [self._home] = installed("rabbitmq").glob("usr/lib/rabbitmq/lib/rabbitmq_server-*")
        self._mapper_port, self._distribution_port = self._reserve_port(), self._reserve_port()
        self._taken: dict[str, list[Message]] = {}
        # Debian's `erl` has its place written in it, and RabbitMQ calls that name to see to the port mapper.
        (self.folder / "erl").symlink_to(self._programs / "erlexec")
        mapper = self._spawn([self._programs / "epmd"], subprocess.DEVNULL)
        self._belongings.callback(mapper.wait)
        self._belongings.callback(mapper.kill)
        wait_until(lambda: _accepts(self._mapper_port))

    def _prepare(self):
        own = self.certificates
        files = f'[{{certfile, "{own.certificate}"}}, {{keyfile, "{own.key}"}}, {{verify, verify_none}}]'
        settings = {
            "tcp_listeners": f'[{{"{self.host}", {self.plain_port}}}]',
            "ssl_listeners": f'[{{"{self.host}", {self.secure_port}}}]',
            "ssl_options": files,
            "default_user": f'<<"{USER}">>',
            "default_pass": f'<<"{PASSWORD}">>',
        }
        terms = ", ".join(f"{{{name}, {value}}}" for name, value in settings.items())
        (self.folder / "rabbitmq.config").write_text(f"[{{rabbit, [{terms}]}}].\n")
        boot = ["-noinput", "-s", "rabbit", "boot", "-boot", "start_sasl"]
        quiet = ["-syslog", "logger", "[]", "-syslog", "syslog_error_logger", "false"]
        return [self.folder / "erl", *boot, *quiet, *FRUGAL.split()]

    def _variables(self):
        return {
            "PATH": f"{self.folder}:/usr/bin:/bin",
            "ROOTDIR": str(self._erlang),
            "BINDIR": str(self._programs),
            "EMU": "beam",
            "PROGNAME": "erl",
            "ERL_LIBS": str(self._home / "plugins"),
            "ERL_FLAGS": LOOPBACK_ONLY,
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(self._mapper_port),
            "RABBITMQ_HOME": str(self._home),
            "RABBITMQ_NODENAME": "rabbit@localhost",
            "RABBITMQ_DIST_PORT": str(self._distribution_port),
            "RABBITMQ_CONFIG_FILE": str(self.folder / "rabbitmq.config"),
            "RABBITMQ_LOGS": "-",
            "SYS_PREFIX": str(self.folder),
        }

    @property
    def url(self) -> str:
        """Of the plain listener, with the password."""
        return f"amqp://{USER}:{PASSWORD}@{self.host}:{self.plain_port}"

    def metadata(self, topic):
        return {"host": f"amqps://{self.address}" if self.is_secure else self.url}

    @contextlib.contextmanager
    def channel(self) -> Iterator[BlockingChannel]:
        # Pika 2 drops this class, for one with a thread that so short a use does not need.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            connection = pika.BlockingConnection(pika.URLParameters(self.url))
        with connection:
            yield connection.channel()

    def make_topic(self, topic, partitions=1, arguments: dict | None = None):
        with self.channel() as channel:
            channel.queue_declare(topic, durable=True, arguments=arguments)

    def send(self, topic, *bodies, headers=None):
        properties = pika.BasicProperties(headers=headers, delivery_mode=pika.DeliveryMode.Persistent)
        with self.channel() as channel:
            # One write to disk for all, where confirmations would wait for one each.
            channel.tx_select()
            for body in bodies:
                channel.basic_publish("", topic, body, properties)
            channel.tx_commit()

    def read(self, topic):
        taken = self._taken.setdefault(topic, [])
        with self.channel() as channel:
            count = channel.queue_declare(topic, passive=True).method.message_count
            deliveries = channel.consume(topic, inactivity_timeout=PATIENCE)
            for delivery, properties, body in itertools.islice(deliveries, count):
                assert delivery, f"{topic} gave fewer than its {count} messages"
                kind = {"Content-Type": properties.content_type} if properties.content_type else {}
                taken.append(Message(body, kind | {k: str(v) for k, v in (properties.headers or {}).items()}))
            if count:
                channel.basic_ack(count, multiple=True)
        return list(taken)


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
