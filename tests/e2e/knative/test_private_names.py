"""Running code calls a Service by its cluster-local names. No query here leaves hearth."""

import json

import pytest
from harness import knative, manifests, web

HOSTS = [
    "callee",
    "callee.names",
    "callee.names.svc",
    "CALLEE.names.svc.cluster.local.",
    "new-callee.names.svc.cluster.local:80",
]
# Through glibc's resolver, and by hand over TCP.
CALLER = """
import socket, struct, urllib.request
from flask import request

def ask(stream, name, kind):
    labels = b"".join(bytes([len(it)]) + it.encode() for it in name.split("."))
    query = struct.pack(">6H", 1, 0x100, 1, 0, 0, 0) + labels + struct.pack(">BHH", 0, kind, 1)
    stream.sendall(struct.pack(">H", len(query)) + query)
    reply = stream.recv(struct.unpack(">H", stream.recv(2))[0], socket.MSG_WAITALL)
    return {"code": reply[3] & 15, "answers": reply[7]}

def main():
    if "url" in request.args:
        return urllib.request.urlopen(request.args["url"]).read()
    server = open("/etc/resolv.conf").read().split()[1]
    with socket.create_connection((server, 53)) as stream:
        return [ask(stream, request.args["name"], kind) for kind in (1, 28)]
"""


@pytest.fixture(scope="module")
def callers(server, server_image) -> dict[str, str]:
    traffic = [{"latestRevision": True, "percent": 100, "tag": "new"}]
    callee = knative.service("callee", knative.container(env={"GREETING": "called"}), traffic=traffic)
    callee["metadata"]["labels"] = {"networking.knative.dev/visibility": "cluster-local"}
    function = manifests.routed_function("names-function", "python", CALLER)
    server.apply(callee, knative.service("container"), *function, namespace="names")
    return {
        "function": server.function("names-function", "names")["url"],
        "container": server.function("container", "names")["url"] + "/fetch",
    }


@pytest.mark.parametrize("caller", ["function", "container"])
def test_every_form_of_the_name_leads_to_the_service(callers, caller):
    replies = {host: web.get(f"{callers[caller]}?url=http://{host}/").text for host in HOSTS}
    assert replies == dict.fromkeys(HOSTS, "called")


def test_queries_over_tcp_are_answered_and_no_ipv6_address_is_waited_for(callers):
    def ask(name: str) -> list:
        return json.loads(web.get(f"{callers['function']}?name={name}").text)

    assert ask("callee.names") == [{"code": 0, "answers": 1}, {"code": 0, "answers": 0}]
    assert ask("absent.names.svc.cluster.local") == [{"code": 3, "answers": 0}] * 2


def test_a_bare_name_means_nothing_from_outside(callers, server):
    assert web.get(server.internal, headers={"Host": "callee.names"}).text == "called"
    assert web.request(f"{server.internal}/a", headers={"Host": "callee"}).status == 404
    assert web.request(f"{server.gateway}/a", headers={"Host": "callee.names"}).status == 404
