"""Whose word on a request's origin is believed."""

import pytest
from e2e.knative.proxied import Proxied, manifest
from e2e.public.fronted import call_from, fronted
from harness import apps, manifests

PROXY, STRANGER = "127.0.0.9", "127.0.0.2"
SAID = {
    "X-Forwarded-For": "2001:db8::1",
    "X-Forwarded-Proto": "https",
    "X-Forwarded-Host": "shop.example",
    "X-Forwarded-Port": "443",
    "X-Real-Ip": "2001:db8::1",
}


@pytest.fixture(scope="module")
def service(hearth_binary, tmp_path_factory):
    flags = ["--trusted-proxies=192.0.2.0/24,127.0.0.8/30", "--trusted-proxies=::1"]
    with fronted(hearth_binary, tmp_path_factory.mktemp("proxies"), *flags) as served:
        yield served


def request(service: Proxied, source: str, path: str, headers: dict[str, str]):
    with call_from(service, source) as connection:
        return connection.request(path, headers=headers)


def seen(service: Proxied, source: str, headers: dict[str, str]) -> dict[str, str]:
    received = request(service, source, "/request/", headers).json()["headers"]
    return {
        name: value for name, [value] in received.items() if name not in ("Accept-Encoding", "X-Request-Id")
    }


def test_what_a_trusted_proxy_says_is_kept(service):
    assert seen(service, PROXY, SAID) == SAID | {
        "X-Forwarded-For": f"2001:db8::1, {PROXY}",
        "Forwarded": f'for="[2001:db8::1]";host=shop.example;proto=https, for={PROXY}',
    }


def test_what_anybody_else_says_is_replaced_in_every_spelling(service):
    forged = SAID | {"Forwarded": "for=192.0.2.1", "X_Forwarded_For": "192.0.2.1", "x-real_IP": "192.0.2.1"}
    assert seen(service, STRANGER, forged) == {
        "X-Forwarded-For": STRANGER,
        "X-Forwarded-Proto": "http",
        "Forwarded": f'for={STRANGER};host="{service.authority}";proto=http',
    }


def test_fissions_functions_get_a_trusted_proxys_host(service):
    server = service.space.server
    container = {"image": apps.SERVER_IMAGE}
    server.apply(
        manifests.container_function("f", container),
        manifests.trigger("f", prefix="/request/", keepPrefix=True),
    )
    sent = {"Host": "inner.example", "X-Forwarded-Host": "shop.example"}
    hosts = [seen(service, source, sent)["X-Forwarded-Host"] for source in (PROXY, STRANGER)]
    assert hosts == ["shop.example", "inner.example"]


def test_a_rate_limit_counts_the_last_hop_that_is_not_trusted(service):
    limited = manifest("limited")
    limited["metadata"]["annotations"] = {"hearth/rate-limit": "1/h", "hearth/rate-burst": "1"}
    service.space.serve(limited)

    def status(source: str, hops: str) -> int:
        return request(Proxied(service.space, "limited"), source, "/", {"X-Forwarded-For": hops}).status

    assert [status(STRANGER, it) for it in ("198.51.100.1", "198.51.100.2")] == [200, 429]
    assert [status(PROXY, it) for it in ("198.51.100.1", "198.51.100.2")] == [200, 200]
    assert status(PROXY, "198.51.100.3, 198.51.100.1, 192.0.2.7") == 429


def test_a_bad_network_is_refused(make_server):
    refusing = make_server("--trusted-proxies=10.0.0.0/8,10.0.0.0/33", start=False)
    refusing.launch()
    assert refusing.wait() == 2 and '"10.0.0.0/33" is no address or network' in refusing.stderr()
