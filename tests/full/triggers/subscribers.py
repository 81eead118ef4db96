"""A function, a trigger that feeds it from a broker, and their topics, in a namespace of a test's own."""

import abc
import base64
import json
from pathlib import Path

from harness import Server, kubeless, manifests, wait_until, web
from harness.brokers import Broker, Kafka, Message
from harness.gate import Arrival, Gate, Gatehouse
from harness.namespace import Namespace

WITNESS = Path(__file__).with_name("witness.py").read_text()
# Seconds. The first use of a language installs its libraries.
FUNCTION_TIMEOUT = 180


class Call:
    """A request that the function holds until the test answers it."""

    def __init__(self, arrival: Arrival):
        seen = json.loads(arrival.instance)
        self.function, self.method = seen["function"], seen["method"]
        # Their names are in lower case.
        self.headers = {name.lower(): value for name, value in seen["headers"].items()}
        self.body = base64.b64decode(seen["body"])
        self._arrival = arrival

    def answer(self, status: int = 200, body: bytes = b"", headers: dict[str, str] | None = None) -> "Call":
        answer = {"status": status, "body": base64.b64encode(body).decode(), "headers": headers or {}}
        self._arrival.connection.sendall(json.dumps(answer).encode() + b"\n")
        self._arrival.release()
        return self


class Subscriber(Namespace):
    """The namespace, the function, the trigger and its topic all have the one name."""

    group: str
    # The trigger's.
    kind: str

    def __init__(self, server: Server, name: str, broker: Broker, gatehouse: Gatehouse):
        super().__init__(server, name)
        self.broker = broker
        self.gate: Gate = gatehouse.gate(name)
        self.topic, self.response_topic, self.error_topic = name, f"{name}-replies", f"{name}-errors"
        self._gate_address = f"{gatehouse.host} {gatehouse.port} {name}"
        self._topics: set[str] = set()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self.gate.release_all()

    def path(self, kind: str, name: str = "") -> str:
        base = "/api/v1" if kind == "Secret" else f"/apis/{self.group}"
        return f"{base}/namespaces/{self.name}/{kind.lower()}s/{name}".rstrip("/")

    def start(self, **options) -> "Subscriber":
        """Deploys the function and then a `trigger` with these options, and waits until that is Ready."""
        self.deploy()
        self.subscribe(**options)
        self.await_ready()
        return self

    def put_function(self, function: str = "", code: str = WITNESS, variables: dict | None = None, **spec):
        function = function or self.name
        env = manifests.variables(GATE=f"{self._gate_address} {function}", **(variables or {}))
        for manifest in self._function(function, code, env, spec):
            self.put(manifest)

    def deploy(self, function: str = "", **details) -> None:
        """`put_function`, and a wait until it is Ready."""
        self.put_function(function, **details)
        path = self.path("Function", function or self.name)
        wait_until(lambda: self.api.ready_condition(path).get("status") == "True", FUNCTION_TIMEOUT)

    def subscribe(
        self, partitions: int = 1, responses: bool = False, errors: bool = False, **options
    ) -> dict:
        """Makes the topics that are asked for, and writes the `trigger`. Does not wait for it."""
        self.make_topic(self.topic, partitions)
        for is_wanted, topic in ((responses, self.response_topic), (errors, self.error_topic)):
            if is_wanted:
                self.make_topic(topic)
        return self.put(self.trigger(responses=responses, errors=errors, **options))

    def make_topic(self, topic: str, partitions: int = 1) -> None:
        if topic not in self._topics:
            self._topics.add(topic)
            self.broker.make_topic(topic, partitions)

    def put_secret(self, **values: str) -> None:
        self.put(manifests.secret(self.name, **values))

    def send(self, *bodies: bytes, **details) -> None:
        self.broker.send(self.topic, *bodies, **details)

    def call(self) -> Call:
        """Waits for the function's next call."""
        try:
            return Call(self.gate.arrival())
        except AssertionError as error:
            raise AssertionError(f"{error}; the trigger's status is {self.status()}") from None

    def handle(self, count: int, status: int = 200) -> list[bytes]:
        """Answers so many calls, and returns their bodies."""
        return [self.call().answer(status).body for _ in range(count)]

    def assert_nothing_else_comes(self) -> None:
        """A new message is the next to arrive."""
        self.send(b"last")
        assert self.handle(1) == [b"last"]

    def await_responses(self, count: int = 1) -> list[Message]:
        return self.broker.await_messages(self.response_topic, count)

    def await_errors(self, count: int = 1) -> list[Message]:
        return self.broker.await_messages(self.error_topic, count)

    def status(self) -> dict:
        """The trigger's, with the fields of its Ready condition as `ready`, `reason` and `message`."""
        stored = self.get(self.kind, self.name)
        status = stored.get("status", {})
        for it in status.get("conditions", []):
            if it["type"] == "Ready" and it["observedGeneration"] == stored["metadata"]["generation"]:
                status |= {"ready": it["status"], "reason": it.get("reason"), "message": it.get("message")}
        return status

    def await_status(self, **wanted) -> dict:
        seen = {}

        def matches() -> bool:
            seen.clear()
            seen.update(self.status())
            return all(seen.get(field) == value for field, value in wanted.items())

        try:
            wait_until(matches)
        except AssertionError:
            raise AssertionError(f"the trigger's status never had {wanted}: {seen}") from None
        return seen

    def await_ready(self) -> dict:
        return self.await_status(ready="True", connected=True)

    def observation(self) -> dict:
        """The function's live counts."""
        url = f"{self.server.internal}/hearth/v1/targets"
        targets = web.get(url, headers=self.server.authorization).json()
        return next(it["observation"] for it in targets if it["name"]["namespace"] == self.name)

    def command(self, verb: str, *flags: str, check: bool = True):
        """Runs `hearth trigger VERB NAME`."""
        return self.server.within(self.name).run("trigger", verb, self.name, *flags, check=check)

    @abc.abstractmethod
    def trigger(self, **options) -> dict:
        """Both dialects take `retries`, `responses`, `errors`, `concurrent`, `secret` and `metadata`.

        `secret` is the content of a Secret, which this writes. `metadata` replaces the broker's own.
        """

    @abc.abstractmethod
    def _function(self, name: str, code: str, env: list[dict], spec: dict) -> list[dict]:
        """Its manifests."""


class FissionSubscriber(Subscriber):
    group, kind = "fission.io/v1", "MessageQueueTrigger"

    def trigger(
        self, retries=0, responses=False, errors=False, concurrent=None, secret=None, metadata=None, **spec
    ):
        """Other keywords are fields of `spec`. One that is None is left out."""
        if secret is not None:
            self.put_secret(**secret)
        if metadata is None:
            metadata = self.broker.metadata(self.topic)
        defaults = {
            "mqtkind": "keda",
            "messageQueueType": self.broker.queue_type,
            "topic": self.topic,
            "respTopic": self.response_topic if responses else None,
            "errorTopic": self.error_topic if errors else None,
            "maxRetries": retries,
            "contentType": "application/octet-stream",
            "metadata": metadata | ({"concurrent": str(concurrent)} if concurrent else {}),
            "secret": None if secret is None else self.name,
        }
        return manifests.event_trigger(self.kind, self.name, **_given(defaults | spec))

    def _function(self, name, code, env, spec):
        return [
            manifests.environment(name, "python"),
            manifests.package(name, name, code),
            manifests.function(name, name, env=env, **spec),
        ]


class KubelessSubscriber(Subscriber):
    """Its trigger selects every function that `deploy` makes."""

    group = kubeless.API_VERSION

    @property
    def kind(self) -> str:
        return "KafkaTrigger" if isinstance(self.broker, Kafka) else "NATSTrigger"

    def trigger(self, retries=0, responses=False, errors=False, concurrent=None, secret=None, metadata=None):
        """The broker's address goes into the Secret, unless `metadata` is empty."""
        if metadata is None:
            own = self.broker.metadata(self.topic)
            metadata = {key: own[key] for key in ("bootstrapServers", "natsServer") if key in own}
        if settings := metadata | (secret or {}):
            self.put_secret(**settings)
        annotations = {
            "hearth/max-retries": retries,
            "hearth/response-topic": self.response_topic if responses else None,
            "hearth/error-topic": self.error_topic if errors else None,
            "hearth/concurrency": concurrent,
            "hearth/broker-secret": self.name if settings else None,
        }
        manifest = kubeless.topic_trigger(self.kind, self.name)
        manifest["spec"]["topic"] = self.topic
        manifest["metadata"]["annotations"] = {key: str(value) for key, value in _given(annotations).items()}
        return manifest

    def _function(self, name, code, env, spec):
        manifest = kubeless.function(name, "python", code, deployment=kubeless.deployment(env=env), **spec)
        manifest["metadata"]["labels"] = {"function": self.name}
        return [manifest]


def _given(fields: dict) -> dict:
    return {key: value for key, value in fields.items() if value is not None}
