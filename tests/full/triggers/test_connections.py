"""How a trigger finds its broker and logs in, and what its status says while it cannot."""

import re

import pytest
from full.triggers.sorts import every_broker, kubeless_brokers, on
from full.triggers.subscribers import KubelessSubscriber
from harness import write_files
from harness.brokers import PASSWORD
from harness.brokers.certificates import Certificates

WRONG_PASSWORD = "battery-staple"


def await_outage(subscriber) -> dict:
    return subscriber.await_status(ready="False", reason="BrokerUnavailable", connected=False)


def assert_delivers(subscriber) -> None:
    subscriber.await_ready()
    subscriber.assert_nothing_else_comes()


@every_broker
def test_a_wrong_password_shows_until_the_secret_is_mended(make_subscriber, broker):
    secured = broker.secured()
    subscriber = make_subscriber(secured)
    subscriber.deploy()
    options = {"responses": True, "secret": secured.credentials() | {"password": WRONG_PASSWORD}}
    subscriber.subscribe(**options)
    status = await_outage(subscriber)
    assert re.search("login|password", status["message"]), status

    subscriber.patch("Secret", subscriber.name, stringData={"password": PASSWORD})
    subscriber.await_ready()
    subscriber.send(b"secret")
    assert subscriber.call().answer(200, b"reply").body == b"secret"
    assert [it.body for it in subscriber.await_responses()] == [b"reply"]

    said = f"{status} {subscriber.status()} {subscriber.server.stderr()}"
    assert PASSWORD not in said and WRONG_PASSWORD not in said


@every_broker
def test_a_certificate_of_another_authority_is_refused_unless_checks_are_off(
    make_subscriber, broker, tmp_path
):
    secured = broker.secured()
    subscriber = make_subscriber(secured)
    subscriber.deploy()
    subscriber.subscribe(secret=secured.credentials() | {"ca": Certificates(tmp_path).authority.read_text()})
    status = await_outage(subscriber)
    assert re.search("certificate|TLS", status["message"]), status

    subscriber.patch("Secret", subscriber.name, stringData={"unsafeSsl": "true"})
    assert_delivers(subscriber)


@on("kafka")
@pytest.mark.parametrize("mechanism", ["scram_sha256", "scram_sha512"])
def test_a_login_by_scram(make_subscriber, broker, mechanism):
    # Only SCRAM knows this password.
    broker.allow_scram(mechanism)
    secured = broker.secured()
    login = {"sasl": mechanism, "password": mechanism}
    assert_delivers(make_subscriber(secured).start(secret=secured.credentials() | login))


@on("redis_list")
def test_a_trigger_waits_for_its_secret(make_subscriber, broker):
    secured = broker.secured()
    subscriber = make_subscriber(secured)
    subscriber.deploy()
    manifest = subscriber.trigger()
    manifest["spec"]["secret"] = subscriber.name
    subscriber.put(manifest)
    assert "Secret" in subscriber.await_status(ready="False")["message"]

    subscriber.put_secret(**secured.credentials())
    assert_delivers(subscriber)


@every_broker
def test_an_unreachable_broker_shows_until_it_is_back(make_subscriber, broker):
    early, late = make_subscriber(broker).start(), make_subscriber(broker, suffix="-late")
    late.deploy()
    late.make_topic(late.topic)

    broker.stop()
    late.subscribe()
    await_outage(early)
    assert broker.address in await_outage(late)["message"]

    broker.start()
    assert_delivers(early)
    assert_delivers(late)


@kubeless_brokers
def test_a_trigger_says_so_if_neither_it_nor_the_server_names_a_broker(make_subscriber, broker, sort):
    subscriber = make_subscriber(broker, KubelessSubscriber)
    subscriber.deploy()
    subscriber.subscribe(metadata={})
    flag = {"kafka": "--kafka-brokers", "nats": "--nats-url"}[sort]
    assert flag in subscriber.await_status(ready="False", reason="BrokerUnavailable")["message"]


@kubeless_brokers
def test_the_servers_own_broker_and_credentials_are_the_default(
    make_subscriber, own_server, broker, sort, tmp_path
):
    secured = broker.secured()
    write_files(tmp_path, secured.credentials() | {"password": WRONG_PASSWORD})
    place = f"--kafka-brokers={secured.address}" if sort == "kafka" else f"--nats-url={secured.url}"
    server = own_server(place, f"--{sort}-credentials={tmp_path}")
    subscriber = make_subscriber(secured, KubelessSubscriber, on=server)
    subscriber.deploy()
    subscriber.subscribe(metadata={})
    await_outage(subscriber)

    # As an editor or `echo` leaves it.
    write_files(tmp_path, {"password": f"{PASSWORD}\n"})
    assert_delivers(subscriber)
