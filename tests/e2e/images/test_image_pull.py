"""`hearth image pull`, from a registry that misbehaves on demand. tests/full has a real one."""

import json
import os
import ssl
import subprocess
import threading

import pytest
from harness import PATIENCE, images, manifests, wait_until, web
from harness.images import ARCHITECTURE, image, layer_root, store_folder, stored, tar_of
from harness.origin import reply
from harness.registry import Registry, basic, path_of, pull_secret

LOGIN = "ada:correct-horse"


def pull(server, *args: str) -> str:
    return server.run("image", "pull", *args).stdout.strip()


def failure(server, *args: str) -> str:
    result = server.run("image", "pull", *args, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr


def start_pull(server, reference: str) -> subprocess.Popen:
    command = server.command("image", "pull", reference)
    return subprocess.Popen(
        command, env=server.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def stall_halfway(registry, path: str, content: bytes) -> threading.Event:
    released = threading.Event()

    def answer(handler):
        reply(handler, 200, content[: len(content) // 2], Content_Length=len(content))
        if released.wait(PATIENCE):
            handler.wfile.write(content[len(content) // 2 :])

    registry.put(path, answer)
    return released


@pytest.mark.parametrize(
    ("packing", "types"),
    [("gzip", images.OCI), ("zstd", images.OCI), ("plain", images.OCI), ("gzip", images.DOCKER)],
)
def test_this_platform_is_taken_from_an_index(server, registry, name, packing, types):
    layer = tar_of({"hello": name * 1000})
    other = image(tar_of({"other": name}), architecture="s390x", types=types)
    mine = image(layer, packing=packing, types=types)
    top = images.index({"linux/s390x": other, f"linux/{ARCHITECTURE}": mine}, types)
    result = server.run("image", "pull", registry.publish("team/app", top))
    assert result.stdout == f"{registry.address}/team/app@{top.digest}\n"
    assert "1 of 1 layers" in result.stderr
    assert (layer_root(server, layer) / "hello").read_text() == name * 1000
    assert not registry.hits[path_of("team/app", other)]


def test_other_platforms_are_listed(server, registry):
    other = image(tar_of({"a": ""}), architecture="s390x")
    top = images.index({"linux/s390x": other, "linux/arm/v7": other, "unknown/unknown": other})
    said = failure(server, registry.publish("many", top))
    assert f"linux/{ARCHITECTURE}; it offers linux/arm/v7, linux/s390x\n" in said
    assert "it offers linux/s390x\n" in failure(server, registry.publish("one", other))


def test_the_policy_says_when_a_moved_tag_is_followed(server, registry, name):
    old, new = (image(tar_of({name: version})) for version in "12")
    tagged, repository = registry.publish("app", old), f"{registry.address}/app"
    assert "the pull policy is Never" in failure(server, tagged, "--policy=Never")
    assert not registry.hits
    assert pull(server, repository, "--policy=IfNotPresent") == f"{repository}@{old.digest}"
    registry.publish("app", new)
    registry.hits.clear()
    for policy in ("IfNotPresent", "Never"):
        assert pull(server, tagged, f"--policy={policy}").endswith(old.digest)
    assert not registry.hits
    assert pull(server, tagged) == pull(server, tagged) == f"{repository}@{new.digest}"
    assert registry.hits[path_of("app", new)] == 1
    assert pull(server, f"{tagged}@{old.digest}", "--policy=Never") == f"{repository}@{old.digest}"
    assert {tagged, f"{repository}@{old.digest}"} == {
        it for it in stored(server) if it.startswith(repository)
    }


def test_a_registry_need_not_name_the_digest(server, registry, name):
    top = image(tar_of({name: ""}))
    reference = registry.publish("app", top)
    registry.put("/v2/app/manifests/latest", top.content)
    assert pull(server, reference).endswith(top.digest)


def test_a_missing_image_and_a_bad_name_say_so(server, registry):
    said = failure(server, f"{registry.address}/absent:1")
    assert f"cannot pull {registry.address}/absent:1: the registry has no such image" in said
    assert "lower case" in failure(server, f"{registry.address}/App")
    assert "correct-horse" not in failure(server, f"{LOGIN}@{registry.address}/app")


@pytest.mark.parametrize("part", [0, 1, 2], ids=["config", "layer", "manifest"])
def test_a_changed_blob_is_refused_until_it_is_mended(server, registry, name, part):
    layer = tar_of({name: ""})
    top = image(layer)
    reference, blob = registry.publish("app", top), top.with_all_parts()[part]
    registry.put(path_of("app", blob), blob.content[:-1] + b"?")
    assert f"does not match its digest, {blob.digest}" in failure(server, reference)
    assert reference not in stored(server) and not layer_root(server, layer).exists()
    assert pull(server, registry.publish("app", top))


@pytest.mark.parametrize(
    ("lie", "cause"),
    [
        ({"size": 10}, "more bytes than its size"),
        ({"size": 100_000}, "fewer bytes than its size"),
        ({"size": 1 << 60}, "--max-image-size"),
        ({"diff_ids": [images.digest(b"other")]}, "does not match its diff id"),
        ({"diff_ids": [images.digest(b"other")] * 2}, "its config lists 2"),
        ({"mediaType": "application/wasm"}, "not a container image"),
    ],
)
def test_a_false_description_is_refused(server, registry, name, lie, cause):
    assert cause in failure(server, registry.publish("app", image(tar_of({name: ""}), **lie)))


def test_a_download_that_breaks_off_is_tried_again(server, registry, name):
    top = image(tar_of({name: ""}))
    reference, blob = registry.publish("app", top), top.parts[1]
    answers = iter([(503, b""), (200, blob.content[:9]), (200, blob.content)])
    registry.put(path_of("app", blob), lambda it: reply(it, *next(answers), Content_Length=len(blob.content)))
    assert pull(server, reference).endswith(top.digest)


def test_each_fault_of_a_login_is_named(server, registry, name):
    registry.login = LOGIN
    reference = registry.publish("app", image(tar_of({name: ""})))
    server.apply(
        pull_secret("right", registry.address, LOGIN),
        pull_secret("wrong", registry.address, "ada:incorrect-horse"),
        pull_secret("other", "localhost:1", LOGIN),
        manifests.secret("opaque", password="horse"),
        namespace=name,
    )
    assert "it needs a login" in failure(server, reference)
    for secret, cause in {
        "wrong": f"refused the user name or password in Secret {name}/wrong",
        "other": f"no given Secret has one for {registry.address}",
        "opaque": "has no key .dockerconfigjson",
        "absent": f"Secret {name}/absent does not exist",
        "right?": "does not exist",
    }.items():
        said = failure(server, reference, "-n", name, "--secret", secret)
        assert cause in said and "horse" not in said + server.stderr()
    assert pull(server, reference, "-n", name, "--secret=wrong", "--secret=right")


def test_a_login_does_not_follow_a_redirect_to_another_host(server, registry, elsewhere, name):
    registry.login, seen = LOGIN, []
    top = image(tar_of({name: ""}))
    reference, blob = registry.publish("app", top), top.parts[1]
    server.apply(pull_secret(name, registry.address, LOGIN))

    def noting(status: int, body: bytes = b"", **headers: str):
        return lambda it: (seen.append(it.headers["Authorization"]), reply(it, status, body, **headers))

    first = elsewhere.put("/first", noting(302, Location="/second?signature=horse"))
    registry.put(path_of("app", blob), noting(307, Location=first))
    elsewhere.put("/second", noting(401, WWW_Authenticate=f'Bearer realm="{elsewhere.url}/token"'))
    said = failure(server, reference, "--secret", name)
    assert f"{elsewhere.url} answered 401" in said and "horse" not in said
    elsewhere.put("/second", noting(200, blob.content))
    assert pull(server, reference, "--secret", name)
    assert seen == [basic(LOGIN), None, None] * 2
    assert not elsewhere.hits["/token"]


def test_a_token_that_expires_is_renewed(server, registry, elsewhere, name):
    top = image(tar_of({name: ""}))
    reference, blob = registry.publish("app", top), top.parts[1]
    tokens = iter(["old", "new"])
    realm = elsewhere.put(
        "/token", lambda it: reply(it, 200, json.dumps({"access_token": next(tokens)}).encode())
    )

    def needs(token: str, content: images.Blob):
        def answer(handler):
            if handler.headers["Authorization"] == f"Bearer {token}":
                return registry.send(content, handler)
            reply(handler, 401, WWW_Authenticate=f'Bearer realm="{realm}"')

        return answer

    registry.put("/v2/app/manifests/latest", needs("old", top))
    registry.put(path_of("app", blob), needs("new", blob))
    assert pull(server, reference).endswith(top.digest)


def test_the_servers_certificate_authority_is_used(server, make_server, tmp_path, name):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=registry"
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    subprocess.run([*request.split(), *extensions.split(), "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    class SecureRegistry(Registry):
        def get_request(self):
            connection, address = super().get_request()
            return tls.wrap_socket(connection, server_side=True), address

    with SecureRegistry() as registry:
        reference = registry.publish("app", image(tar_of({name: ""})))
        assert "certificate" in failure(server, reference)
        assert pull(make_server(env={"SSL_CERT_FILE": str(certificate)}), reference)


def test_the_servers_proxy_is_used_but_not_for_loopback(make_server, registry, elsewhere):
    proxies = dict.fromkeys(["http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY"], elsewhere.url)
    server = make_server(env=proxies | {"no_proxy": "", "NO_PROXY": ""})
    reference = registry.publish("app", image(tar_of({"a": ""})))
    assert pull(server, reference) and not elsewhere.hits
    # The same registry, in a spelling that does not count as loopback.
    assert failure(server, reference.replace("127.0.0.1", "[::ffff:127.0.0.1]")) and elsewhere.hits


def test_concurrent_pulls_share_a_download(server, registry, name):
    shared = tar_of({name: ""})
    tops = [image(shared, tar_of({name: str(number)})) for number in range(3)]
    references = [registry.publish("app", top, str(number)) for number, top in enumerate(tops)]
    path = path_of("app", tops[0].parts[1])
    released = stall_halfway(registry, path, tops[0].parts[1].content)
    pulls = [start_pull(server, reference) for reference in references]
    wait_until(lambda: all(registry.hits[path_of("app", top.parts[2])] for top in tops))
    released.set()
    assert [it.communicate(timeout=PATIENCE)[0].strip().split("@")[-1] for it in pulls] == [
        it.digest for it in tops
    ]
    assert registry.hits[path] == 1


@pytest.mark.parametrize("victim", ["client", "server"])
def test_an_interrupted_pull_leaves_nothing_half_made(make_server, registry, victim):
    server = make_server()
    whole, cut = tar_of({"a": ""}), tar_of({"b": os.urandom(1 << 20)})
    top = image(whole, cut)
    reference, path = registry.publish("app", top), path_of("app", top.parts[2])
    stall_halfway(registry, path, top.parts[2].content)
    with start_pull(server, reference) as client:
        assert any("1 of 2 layers" in line for line in client.stderr)
        wait_until(lambda: registry.hits[path])
        assert "images: 0, layers: 0" in server.run("image", "prune").stderr
        (client if victim == "client" else server).kill()
        assert client.wait(PATIENCE) != 0
    if victim == "server":
        server.start()
    assert not stored(server) and not layer_root(server, cut).exists()
    assert not list((store_folder(server) / "tmp").iterdir())
    assert pull(server, registry.publish("app", top)).endswith(top.digest)
    assert registry.hits[path_of("app", top.parts[1])] == 1


def test_the_api_needs_the_token(server):
    assert web.request(f"{server.internal}/hearth/v1/images").status == 401
    for verb in ("pull", "import", "prune"):
        assert web.request(f"{server.internal}/hearth/v1/images/{verb}", "POST").status == 401
        assert web.request(f"{server.gateway}/hearth/v1/images/{verb}", "POST").status == 404
