"""redis-server, with lists or with streams as topics."""

import redis

from harness.brokers.broker import PASSWORD, USER, Broker, Message, installed
from harness.waiting import PATIENCE

# Each change is written before its reply, so that it outlives the process.
DURABLE = ["appendonly yes", "appendfsync no", 'save ""']


class Redis(Broker):
    queue_type = "redis"
    has_headers = False
    ready_words = "Ready to accept connections"

    def _prepare(self):
        settings = [f"bind {self.host}", "protected-mode no", *DURABLE]
        if self.is_secure:
            own = self.certificates
            settings += ["port 0", f"tls-port {self.port}", "tls-auth-clients no"]
            settings += [f"tls-cert-file {own.certificate}", f"tls-key-file {own.key}"]
            # The default user has the same password.
            settings += [f"requirepass {PASSWORD}", f"user {USER} on >{PASSWORD} ~* &* +@all"]
        else:
            settings.append(f"port {self.port}")
        (self.folder / "redis.conf").write_text("\n".join(settings))
        return [installed("redis") / "usr/bin/redis-server", "redis.conf"]

    def _variables(self):
        return {"LD_LIBRARY_PATH": ":".join(map(str, installed("redis").glob("usr/lib/*-linux-gnu")))}

    def client(self, database: int = 0) -> redis.Redis:
        """Use it as a context."""
        trust = {"ssl": True, "ssl_ca_certs": str(self.certificates.authority)}
        login = {"username": USER, "password": PASSWORD, **trust} if self.is_secure else {}
        return redis.Redis(self.host, self.port, database, socket_timeout=PATIENCE, protocol=2, **login)

    def metadata(self, topic):
        return {"address": self.address}

    def make_topic(self, topic, partitions=1):
        """A key is made by its first entry."""


class RedisList(Redis):
    def send(self, topic, *bodies, headers=None):
        assert not headers, "a list's entries have no headers"
        with self.client() as client:
            client.rpush(topic, *bodies)

    def read(self, topic):
        with self.client() as client:
            return [Message(body) for body in client.lrange(topic, 0, -1)]


class RedisStream(Redis):
    """A message is the field `body` of an entry. `read` gives the other fields as headers."""

    def metadata(self, topic):
        return super().metadata(topic) | {"consumerGroup": topic}

    def send(self, topic, *bodies, headers=None):
        with self.client() as client, client.pipeline() as batch:
            for body in bodies:
                batch.xadd(topic, {"body": body, **(headers or {})})
            batch.execute()

    def read(self, topic):
        with self.client() as client:
            entries = [fields for _, fields in client.xrange(topic)]
        return [Message(it.pop(b"body"), {k.decode(): v.decode() for k, v in it.items()}) for it in entries]
