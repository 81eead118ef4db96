"""Manifests, the API and `dev`, just under and just over each limit. scripts/test-limits runs these."""

import contextlib
import json
import select
import socket

import pytest
from harness import PATIENCE, manifests, web
from harness.capped import CODE, KIB, MIB
from harness.certificates import socket_address
from harness.dev import Dev
from harness.kubernetes import CORE, FISSION

RECORDS = "/apis/apps/v1/namespaces/default/controllerrevisions"
# Of a kind that `check` passes over, so that only the reading is tried.
HEAD = "apiVersion: apps/v1\nkind: ControllerRevision\nmetadata: {name: a}\ndata:\n"


def anchors(count: int) -> str:
    return HEAD + "".join(f"- &a{number} 0\n" for number in range(count))


def merges(count: int) -> str:
    return HEAD + "- &a {b: 0}\n" + "- <<: *a\n" * count


def anchored(count: int) -> str:
    """A list's start and end count as one each."""
    return f"{HEAD}- &a [{'0,' * (count - 2)}]\n"


def aliased(thousands: int) -> str:
    return anchored(1000) + "- *a\n" * thousands


def deep_json(levels: int) -> str:
    head = json.dumps({"apiVersion": "apps/v1", "kind": "ControllerRevision", "metadata": {"name": "a"}})
    return f'{head[:-1]}, "data": {"[" * (levels - 1)}{"]" * (levels - 1)}}}'


@pytest.mark.parametrize(
    ("make", "limit", "complaint"),
    [
        (anchors, 50_000, "50000 anchors"),
        (merges, 10_000, "10000 merge keys"),
        (anchored, 100_000, "100000 values under anchors"),
        (aliased, 1000, "1000000 values that come from aliases"),
        (deep_json, 127, "limit"),
    ],
)
def test_a_manifest(capped_server, make, limit, complaint):
    taken, refused = (
        capped_server.run("check", "-", stdin=make(it), check=False) for it in (limit, limit + 1)
    )
    assert taken.returncode in (0, 1) and "limit" not in taken.stdout and "invalid" not in taken.stdout
    assert refused.returncode == 1 and complaint in refused.stdout


def test_the_keys_and_values_of_a_body_in_yaml(capped_server):
    api = capped_server.kubernetes()
    headers = {"Content-Type": "application/yaml", **api.authorization}
    # The head has 11.
    bodies = ((HEAD + "- 0\n" * (count - 11)).encode() for count in (250_000, 250_001))
    url = f"{api.url}{RECORDS}?dryRun=All"
    taken, refused = (web.request(url, "POST", api.tls, body=it, headers=headers) for it in bodies)
    assert taken.status == 201, taken
    assert refused.status == 400 and "250000 keys and values" in refused.text


def test_what_a_status_may_add(capped_server):
    api, package = capped_server.kubernetes(), manifests.package("a", "a", CODE)
    package["spec"]["buildcmd"] = "x" * (3 * MIB - 2 * KIB)
    api.call("POST", f"{FISSION}/packages", package)
    path = f"{FISSION}/packages/a/status?dryRun=All"
    patches = ({"status": {"buildlog": "x" * size}} for size in (256 * KIB, 258 * KIB))
    assert [api.request("PATCH", path, it).status for it in patches] == [200, 413]


def test_the_managers_of_an_object(capped_server):
    api = capped_server.kubernetes()
    api.call("POST", f"{CORE}/configmaps", manifests.config_map("a", first=""))

    def managers_after(number: int) -> list[str]:
        stored = api.call(
            "PATCH", f"{CORE}/configmaps/a?fieldManager=m{number}", {"data": {f"k{number}": ""}}
        )
        return [it["manager"] for it in stored["metadata"]["managedFields"]]

    *_, ten, eleven = map(managers_after, range(2, 12))
    assert (len(ten), "ancient-changes" in ten) == (10, False)
    assert (len(eleven), "ancient-changes" in eleven) == (10, True)


def test_the_connections_to_the_api(capped_server):
    api = capped_server.kubernetes()
    with contextlib.ExitStack() as stack:
        first, *_ = held = [stack.enter_context(web.Connection(api.url, api.tls)) for _ in range(512)]
        # A watch keeps them from being closed as idle.
        for it in held:
            assert it.send(f"{CORE}/secrets?watch=true", headers=api.authorization).response().status == 200

        def is_accepted(connection: socket.socket, seconds: int) -> bool:
            return bool(select.select([connection], [], [], seconds)[0])

        def knock() -> socket.socket:
            """What is not TLS gets an alert as soon as it is accepted."""
            connection = stack.enter_context(socket.create_connection(socket_address(api.url), PATIENCE))
            connection.sendall(b"GET / HTTP/1.1\r\n\r\n")
            return connection

        # The listener may have gone back to accepting before the last one showed its token.
        is_accepted(knock(), 2)
        waiting = knock()
        assert not is_accepted(waiting, 2)
        first.close()
        assert is_accepted(waiting, PATIENCE)


def test_what_dev_watches(capped_server, tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "main.py").write_text(CODE)
    # With main.py and the folder itself, that is the limit.
    for number in range(100_000 - 2):
        (project / f"{number}.txt").touch()
    with Dev(capped_server, tmp_path, [project]) as dev:
        dev.await_answer("served")
        assert "are watched" not in dev.stderr()
        (project / "one-more").touch()
        dev.await_message("only 100000 files are watched")
