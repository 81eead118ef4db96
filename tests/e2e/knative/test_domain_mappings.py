"""Hosts of the user's own choosing."""

import pytest
from e2e.knative.space import conditions, greeter, mapping, share, verdicts
from harness import knative, wait_until

CLAIMS = "/apis/networking.internal.knative.dev/v1alpha1/clusterdomainclaims"
PRIVATE = {"networking.knative.dev/visibility": "cluster-local"}


@pytest.mark.both_backends
def test_a_mapped_host_is_public_and_follows_its_targets_traffic(space):
    host = f"{space.name}.example.com"
    waiting = space.serve(mapping(host, "app"), "False ResolveFailed")
    assert '"app"' in conditions(waiting)["Ready"]["message"]
    space.put(greeter("app", "one", labels=PRIVATE))
    mapped = space.await_verdict("DomainMapping", host)
    assert space.request(host, "/request/").json()["host"] == host
    assert mapped["status"]["url"] == space.server.gateway.replace("127.0.0.1", host)
    assert verdicts(mapped).keys() == {
        "CertificateProvisioned",
        "DomainClaimed",
        "IngressReady",
        "Ready",
        "ReferenceResolved",
    }

    space.serve(greeter("app", "two", share(100), share(0, "app-00001", tag="old"), labels=PRIVATE))
    assert space.answers(host) == {"two"}
    for target, greeting in [(("old-app", "Service", "v1"), "one"), (("app", "Route"), "two")]:
        space.serve(mapping(host, *target))
        assert space.answers(host) == {greeting}
    space.serve(mapping(host, "app", "Deployment", "apps/v1"), "False ResolveFailed")
    assert space.answers(host) == {404}


def test_another_namespace_gets_a_host_only_when_the_first_lets_go(space, other_space):
    host = f"{space.name}.example.com"
    space.serve(greeter("app", "first"))
    other_space.serve(greeter("app", "second"))
    space.serve(mapping(host, "app"))
    late = other_space.serve(mapping(host, "app"), "False DomainAlreadyClaimed")
    assert verdicts(late)["DomainClaimed"] == "False DomainAlreadyClaimed"
    assert space.answers(host) == {"first"}
    space.delete("DomainMapping", host)
    other_space.await_verdict("DomainMapping", host)
    assert space.answers(host) == {"second"}

    other_space.serve(mapping(space.host("app"), "app"), "False DomainAlreadyClaimed")
    assert space.answers("app") == {"first"}


def test_without_automatic_claims_a_host_needs_a_claim_for_its_namespace(private_space):
    space, host = private_space, "shop.example.com"
    knative.configure(space.server, "network", {"autocreate-cluster-domain-claims": "false"})
    space.serve(greeter("app", "shop"))
    space.serve(mapping(host, "app"), "False DomainClaimFailed")
    assert space.api.request("POST", CLAIMS, {"metadata": {"name": host}, "spec": {}}).status == 422
    space.api.call("POST", CLAIMS, {"metadata": {"name": host}, "spec": {"namespace": "other"}})
    space.await_verdict("DomainMapping", host, "False DomainAlreadyClaimed")
    assert space.answers(host) == {404}
    space.api.call("PATCH", f"{CLAIMS}/{host}", {"spec": {"namespace": "own"}})
    space.await_verdict("DomainMapping", host)
    assert space.answers(host) == {"shop"}
    space.api.call("DELETE", f"{CLAIMS}/{host}")
    wait_until(lambda: space.answers(host) == {404})


def test_a_host_that_asks_for_tls_is_not_served_in_the_clear(private_space):
    space, host = private_space, "shop.example.com"
    space.serve(greeter("app", "shop"))
    space.serve(mapping(host, "app", tls={"secretName": "certificate"}), "False TLSNotAvailable")
    assert space.answers(host, path="/") == {404}
    knative.configure(space.server, "network", {"default-external-scheme": "https"})
    assert space.await_verdict("DomainMapping", host)["status"]["url"] == f"https://{host}"
    assert space.answers(host) == {"shop"}
