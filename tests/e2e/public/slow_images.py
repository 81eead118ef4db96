"""Images, just under and just over each limit. scripts/test-limits runs these."""

import dataclasses
import random

import pytest
from harness import Server, images
from harness.capped import KIB, MIB
from harness.images import Blob
from harness.registry import Registry

LAYER = images.tar_of({"a": ""})


def pulled(server: Server, image: Blob) -> str:
    """What the command complains of, or nothing."""
    with Registry() as registry:
        result = server.run("image", "pull", registry.publish("app", image), check=False)
    return result.stderr if result.returncode else ""


def imported(server: Server, image: Blob) -> str:
    result = images.load(server, images.tar_of(images.oci_layout({"dev.local/a:1": image})), check=False)
    return result.stderr if result.returncode else ""


either_way = pytest.mark.parametrize("brought", [pulled, imported])


@either_way
def test_the_layers(capped_server, brought):
    layers = [images.tar_of({str(number): ""}) for number in range(129)]
    assert "128" in brought(capped_server, images.image(*layers))
    assert brought(capped_server, images.image(*layers[:128])) == ""


def padded(document: Blob, size: int) -> Blob:
    return dataclasses.replace(document, content=document.content.ljust(size))


def with_manifest_of(size: int) -> Blob:
    return padded(images.image(LAYER), size)


def with_config_of(size: int) -> Blob:
    config, layer = images.image(LAYER).parts
    config = padded(config, size)
    described = {"config": config.descriptor(), "layers": [layer.descriptor()]}
    return Blob.listing(images.OCI["manifest"], [config, layer], **described)


@either_way
@pytest.mark.parametrize("make", [with_manifest_of, with_config_of])
def test_a_document(capped_server, brought, make):
    assert "more than 4 MiB" in brought(capped_server, make(4 * MIB + 1))
    assert brought(capped_server, make(4 * MIB)) == ""


@either_way
@pytest.mark.parametrize("content", [bytes, random.Random(0).randbytes], ids=["unpacked", "packed"])
def test_the_size(make_capped, brought, content):
    server = make_capped("--max-image-size=8")
    under, over = (images.image(images.tar_of({"a": content(8 * MIB + it)})) for it in (-64 * KIB, 1))
    assert "more than 8 MiB" in brought(server, over)
    assert brought(server, under) == ""


def test_the_entries_of_a_layer(capped_server):
    def image(count: int) -> Blob:
        # Entries count even if they name the same folder, and so need not fill the disk.
        return images.image(images.folder("a")[0].tobuf() * count + bytes(KIB))

    assert "more than 1000000 entries" in pulled(capped_server, image(1_000_001))
    assert pulled(capped_server, image(1_000_000)) == ""


def test_the_folders_of_a_layer(capped_server):
    def image(count: int) -> Blob:
        """The root is one of them."""
        return images.image(images.tar(*(images.folder(str(number)) for number in range(count - 1))))

    assert "too many folders" in pulled(capped_server, image(200_001))
    assert pulled(capped_server, image(200_000)) == ""
