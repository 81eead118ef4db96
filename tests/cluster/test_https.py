"""Certificates and access rules reach every gateway."""

from e2e.knative.space import greeter, mapping
from harness import certificates, manifests, wait_until
from harness.certificates import Authority


def test_a_mapped_host_is_served_over_tls_to_those_with_a_key_and_its_certificate_is_replaced(
    hearth, space, tmp_path
):
    host, authority = f"{space.name}.example.com", Authority(tmp_path)
    first, second, trust = authority.issue(host), authority.issue(host), authority.context()
    hearth.create(first.secret("certificate"), manifests.secret("keys", ci="a-key-that-is-long-enough"))
    space.put(greeter("app", "hello", annotations={"hearth/auth-keys": "keys"}))
    mapped = space.serve(mapping(host, "app", tls={"secretName": "certificate"}))
    assert mapped["status"]["url"] == f"https://{host}"

    service = hearth.system.get("service", "hearth-gateway")["spec"]
    addresses = [f"{service['clusterIP']}:443", *(f"{it.pod.ip}:8443" for it in hearth.gateways())]
    sent = {"Authorization": "Bearer a-key-that-is-long-enough", "X-Forwarded-For": "192.0.2.1"}
    for address in addresses:
        assert certificates.served_serial(address, host, trust) == first.serial
        assert certificates.get(address, host, "/", trust).status == 401
        seen = certificates.get(address, host, "/request/", trust, headers=sent).json()["headers"]
        assert seen["X-Forwarded-Proto"] == ["https"] and "192.0.2.1" not in seen["X-Forwarded-For"][0]

    def serials() -> set[int | None]:
        return {certificates.served_serial(address, host, trust) for address in addresses}

    with certificates.connection(addresses[0], host, trust) as kept:
        hearth.create(second.secret("certificate"))
        wait_until(lambda: serials() == {second.serial})
        assert kept.request(headers=sent).text == "hello"
    space.delete("DomainMapping", host)
    wait_until(lambda: serials() == {None})
