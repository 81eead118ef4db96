"""`hearth image import`, `list` and `prune`, and what a restart finds."""

import gzip
import os
import subprocess

import pytest
from harness import images, wait_until
from harness.images import docker_save, image, layer_root, load, oci_layout, store_folder, stored, tar_of


def refusal(server, archive: bytes, *flags: str) -> str:
    result = load(server, archive, *flags, check=False)
    assert result.returncode == 1
    return result.stderr


@pytest.mark.parametrize("packing", images.PACKERS)
def test_a_layout_is_stored_under_its_names(server, name, packing):
    one, two = (image(tar_of({name: text})) for text in "12")
    named = {f"localhost/{name}:1": one, f"{name}:2": images.index({f"linux/{images.ARCHITECTURE}": two})}
    printed = load(server, images.PACKERS[packing](tar_of(oci_layout(named)))).stdout.split()
    assert sorted(printed) == [f"docker.io/library/{name}:2", f"localhost/{name}:1"]
    assert f"sha256:{stored(server)[f'localhost/{name}:1']['digest']}" == one.digest
    rows = [line.split()[:3] for line in server.run("image", "list").stdout.splitlines()]
    assert [f"localhost/{name}:1", one.digest[7:19], "1"] in rows


def test_docker_save_is_read_from_a_pipe_with_its_config(server, name):
    config = {
        "User": "app:2020",
        "Entrypoint": ["/app", "--serve"],
        "Cmd": ["now"],
        "Env": ["B=1=2", "A="],
        "WorkingDir": "/srv",
        "ExposedPorts": {"8080/tcp": {}, "53/udp": {}, "9000-9001": {}},
        "StopSignal": "SIGQUIT",
    }
    layer = tar_of({name: ""})
    archive = docker_save(image(layer, layer, config=config, packing="plain"), f"a/{name}:1", f"a/{name}:2")
    command = server.command("image", "import", "-")
    printed = subprocess.check_output(command, input=gzip.compress(archive), env=server.env).decode()
    assert printed.split() == [f"docker.io/a/{name}:1", f"docker.io/a/{name}:2"]
    assert stored(server)[f"docker.io/a/{name}:2"]["config"] == {
        "user": "app",
        "group": 2020,
        "entrypoint": ["/app", "--serve"],
        "cmd": ["now"],
        "env": [["B", "1=2"], ["A", ""]],
        "workingDir": "/srv",
        "ports": [
            {"first": 53, "last": 53, "protocol": "udp"},
            {"first": 8080, "last": 8080, "protocol": "tcp"},
            {"first": 9000, "last": 9001, "protocol": "tcp"},
        ],
        "stopSignal": 3,
    }


def test_an_image_with_no_name_needs_one(server, name):
    top = image(tar_of({name: ""}))
    for archive in (tar_of(oci_layout({"v1": top})), docker_save(top)):
        assert "give a name with --name" in refusal(server, archive)
        assert load(server, archive, f"--name=localhost/{name}").stdout == f"localhost/{name}:latest\n"
        assert "does not match" in refusal(server, archive, f"--name=localhost/a@{images.digest(b'')}")
    assert "holds 2 images" in refusal(server, tar_of(oci_layout({"a:1": top, "a:2": top})), "--name=b")


def test_what_is_no_whole_archive_is_refused(server, name):
    top = image(tar_of({name: os.urandom(50_000)}))
    files, layer = oci_layout({f"localhost/{name}": top}), f"blobs/{top.parts[1].digest.replace(':', '/')}"
    for archive, cause in [
        (b"", "neither index.json nor manifest.json"),
        (tar_of({"bin/sh": ""}), "neither index.json nor manifest.json"),
        (b"FROM scratch\n" * 100, "not a whole tar file"),
        (tar_of(files)[:20_000], "not a whole tar file"),
        (gzip.compress(tar_of(files))[:20_000], "not a whole tar file"),
        (tar_of(files | {"index.json": "{"}), "is not valid"),
        (tar_of({path: it for path, it in files.items() if path != layer}), "the archive lacks"),
        (tar_of(files | {layer: files[layer][:-1] + b"?"}), "does not match its digest"),
    ]:
        assert cause in refusal(server, archive)
    assert f"localhost/{name}:latest" not in stored(server)
    assert "it is a folder" in server.run("image", "import", server.folder, check=False).stderr


def test_nothing_expands_past_the_limit(make_server):
    server = make_server("--max-image-size=1")
    zeros = tar_of({"zeros": bytes(2 << 20)})
    halves = [tar_of({half: bytes(600 << 10)}) for half in "ab"]
    folders = tar_of({"a/" * 400 + "file": ""})
    bombs = [docker_save(image(*layers), "a:1") for layers in ([zeros], halves, [folders])]
    for archive in [tar_of({"zeros": bytes(32 << 20)}), gzip.compress(zeros), *bombs]:
        assert "more than 1 MiB" in refusal(server, archive)
    assert not stored(server)
    wait_until(lambda: not list((store_folder(server) / "tmp").iterdir()))


def test_prune_keeps_what_is_named_and_the_layers_it_shares(make_server):
    server = make_server()
    base, first, second = (tar_of({it: ""}) for it in "abc")
    load(
        server,
        tar_of(oci_layout({"localhost/a:1": image(base, first), "localhost/b:1": image(base, second)})),
    )
    assert "nothing was removed" in server.run("image", "prune", "--keep=localhost/a", check=False).stderr
    assert server.run("image", "prune", "--dry-run").stdout.split() == ["localhost/a:1", "localhost/b:1"]
    assert server.run("image", "prune", "--keep=localhost/a:1").stdout == "localhost/b:1\n"
    assert [layer_root(server, it).exists() for it in (base, first, second)] == [True, True, False]
    server.kill()
    assert list(stored(server.start())) == ["localhost/a:1"]
    assert "removed images: 1, layers: 2" in server.run("image", "prune").stderr
    assert [it.name for it in store_folder(server).rglob("*") if not it.is_dir()] == ["format"]


def test_a_server_killed_while_it_unpacks_has_the_layer_whole_or_not_at_all(make_server, tmp_path):
    server, archive = make_server(), tmp_path / "image.tar"
    layer = tar_of({str(number): "" for number in range(3000)})
    archive.write_bytes(docker_save(image(layer), "localhost/a:1"))
    root, temporaries = layer_root(server, layer), store_folder(server) / "tmp"
    with subprocess.Popen(server.command("image", "import", archive), env=server.env):
        wait_until(lambda: os.listdir(temporaries) or root.exists())
        server.kill()
    server.start()
    assert not os.listdir(temporaries)
    assert len(os.listdir(root)) == 3000 if root.exists() else not stored(server)
    server.run("image", "import", archive)
    assert len(os.listdir(root)) == 3000


def test_a_start_clears_what_is_unfinished_or_damaged_and_refuses_a_later_format(make_server):
    server = make_server()
    sound, damaged = (tar_of({it: ""}) for it in "ab")
    archive = tar_of(oci_layout({"localhost/a:1": image(sound), "localhost/b:1": image(damaged)}))
    load(server, archive)
    server.kill()
    (layer_root(server, damaged).parent / "layer.json").write_text("{")
    (store_folder(server) / "tmp/unfinished").mkdir(mode=0)
    assert list(stored(server.start())) == ["localhost/a:1"]
    assert "is damaged" in server.stderr() and not list((store_folder(server) / "tmp").iterdir())
    assert len(load(server, archive).stdout.split()) == 2
    server.kill()
    (store_folder(server) / "format").write_text("2\n")
    server.launch()
    assert server.wait() == 1 and "has format 2" in server.stderr()
    assert layer_root(server, sound).exists()
