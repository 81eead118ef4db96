"""No request is lost while revisions and instances come and go."""

from concurrent.futures import ThreadPoolExecutor

from e2e.knative.fleet import Fleet
from harness import knative, wait_until

CLIENTS = 4


def roll_out(fleet: Fleet, concurrency: int) -> None:
    def apply(version: int) -> None:
        fleet.apply(knative.container(env={"GREETING": str(version)}), concurrency=concurrency)

    apply(0)
    with fleet.under_load(CLIENTS) as replies:
        for version in range(1, 21):
            apply(version)
            wait_until(lambda at=version: all(own and own[-1].text == str(at) for own in replies))
    for own in replies:
        versions = [int(reply.text) for reply in own]
        assert versions == sorted(versions)


def wake_and_sleep(fleet: Fleet) -> None:
    fleet.apply(concurrency=1, max_scale=3)
    for _ in range(2):
        fleet.wait_for(instances=0)
        with fleet.under_load(CLIENTS, "/load/compute"):
            fleet.wait_for(instances=3)
    fleet.wait_for(instances=0)


def test_20_rollouts_and_cycles_through_zero_lose_no_request(server, server_image, name):
    with (
        Fleet(server, f"{name}-open") as unlimited,
        Fleet(server, f"{name}-single") as single,
        Fleet(server, f"{name}-cycle") as cycling,
        ThreadPoolExecutor(1) as meanwhile,
    ):
        cycles = meanwhile.submit(wake_and_sleep, cycling)
        roll_out(unlimited, 0)
        roll_out(single, 1)
        cycles.result()
        unlimited.wait_for(instances=0)
