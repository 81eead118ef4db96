"""No message is lost while hearth is killed, the broker is killed, and the function fails at random."""

from pathlib import Path

from full.triggers.sorts import durable_brokers
from harness import wait_until

UNRELIABLE = Path(__file__).with_name("unreliable.py").read_text()
NUMBERS = range(10_000)
POISON = {1, 2999, 5002, 7003, 9999}
# The function is in the middle of these when the blow falls. In Kafka they share a partition.
HEARTH_DIES_AT, BROKER_DIES_AT = 3000, 7000
# Seconds for thousands of messages, on a busy machine.
TIMEOUT = 300


def words(numbers) -> str:
    return " ".join(map(str, numbers))


@durable_brokers
def test_every_message_arrives_at_least_once(make_subscriber, own_server, gatehouse, broker, sort):
    subscriber = make_subscriber(broker, on=own_server())
    held = (HEARTH_DIES_AT, BROKER_DIES_AT)
    first_gate, second_gate = (gatehouse.gate(f"{subscriber.name}-{number}") for number in held)
    subscriber.deploy(code=UNRELIABLE, variables={"POISON": words(POISON), "HELD": words(held)})
    # JetStream gives out again what a dead server held only after this long.
    metadata = broker.metadata(subscriber.topic) | ({"ackwait": "5s"} if sort == "jetstream" else {})
    # With five attempts, chance fails a sound message in one run of a million.
    subscriber.subscribe(
        partitions=4, responses=True, errors=True, retries=4, concurrent=8, metadata=metadata
    )
    subscriber.await_ready()

    def numbers_in(topic: str) -> set[int]:
        return {int(it.body) for it in broker.read(topic)}

    def await_with_open_gates(condition, *gates) -> None:
        def is_met() -> bool:
            for gate in gates:
                gate.release_all()
            return condition()

        wait_until(is_met, TIMEOUT)

    subscriber.send(*(b"%d" % number for number in NUMBERS))
    wait_until(lambda: first_gate.seen, TIMEOUT)
    subscriber.server.kill()
    before_the_kill = len(first_gate.seen), len(second_gate.seen)
    answered = numbers_in(subscriber.response_topic)
    assert answered and HEARTH_DIES_AT not in answered
    subscriber.restart()

    await_with_open_gates(lambda: len(second_gate.seen) > before_the_kill[1], first_gate)
    broker.kill()
    # This one now succeeds, with nowhere to put its response or its acknowledgement.
    second_gate.release_all()
    subscriber.await_status(reason="BrokerUnavailable", connected=False)
    broker.start()

    sound = set(NUMBERS) - POISON
    await_with_open_gates(lambda: numbers_in(subscriber.error_topic) >= POISON, first_gate, second_gate)
    try:
        await_with_open_gates(lambda: numbers_in(subscriber.response_topic) >= sound, first_gate, second_gate)
    finally:
        assert sorted(sound ^ numbers_in(subscriber.response_topic)) == []
    assert numbers_in(subscriber.error_topic) == POISON
    assert len(first_gate.seen) > before_the_kill[0]
    assert not subscriber.await_ready().get("recordedFailures")
