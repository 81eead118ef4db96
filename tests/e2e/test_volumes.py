"""An Environment's `container` and `podspec`: volumes, and security settings."""

import pytest
from harness import manifests, wait_until, web

WRITER = """
from flask import request

def main():
    try:
        with open(request.args["path"], "x"):
            return "created"
    except OSError as error:
        return error.strerror
"""


def overlaid(name: str, language: str, *mounts: tuple[dict, dict], **container) -> dict:
    """Each mount is a volume's source and the mount's own fields."""
    environment = manifests.environment(name, language)
    container["volumeMounts"] = [{"name": f"v{index}", **mount} for index, (_, mount) in enumerate(mounts)]
    environment["spec"]["runtime"]["podspec"] = {
        "volumes": [{"name": f"v{index}", **source} for index, (source, _) in enumerate(mounts)],
        "containers": [{"name": name, **container}],
    }
    return environment


def test_secrets_and_config_maps_appear_where_they_are_mounted(probe):
    name = probe.name
    secret, config = {"secret": {"secretName": name}}, {"configMap": {"name": name}}
    renamed = {"configMap": {"name": name, "items": [{"key": "mode", "path": "deep/er/mode.txt"}]}}
    sources = [{"secret": {"name": name}}, config, {"secret": {"name": "absent", "optional": True}}]
    environment = overlaid(
        name,
        probe.language,
        (secret, {"mountPath": "/etc/app/secret"}),
        (config, {"mountPath": "/etc/app.conf", "subPath": "mode"}),
        (renamed, {"mountPath": "/tmp/renamed"}),
        ({"projected": {"sources": sources}}, {"mountPath": "/secrets/both/"}),
    )
    probe.apply(
        environment, manifests.secret(name, token="one"), manifests.config_map(name, mode="fast", extra="x")
    )
    expected = {
        "/etc/app/secret/token": "one",
        "/etc/app.conf": "fast",
        "/tmp/renamed/deep/er/mode.txt": "fast",
        "/tmp/renamed/extra": None,
        "/secrets/both/token": "one",
        "/secrets/both/mode": "fast",
    }
    assert {path: probe.get("/file", path=path)["content"] for path in expected} == expected
    probe.server.apply(manifests.secret(name, token="two"))
    wait_until(lambda: probe.get("/file", path="/etc/app/secret/token")["content"] == "two")


@pytest.mark.parametrize("language", ["python"])
def test_only_an_empty_dir_is_writable_and_each_instance_has_its_own(probe):
    name = probe.name
    environment = overlaid(
        name,
        "python",
        ({"emptyDir": {}}, {"mountPath": "/var/cache/app"}),
        ({"emptyDir": {}}, {"mountPath": "/tmp"}),
        ({"secret": {"secretName": name}}, {"mountPath": "/var/cache/app/keys"}),
    )
    probe.apply(environment, manifests.secret(name, token="one"), code=WRITER, onceOnly=True)
    paths = ["/var/cache/app/a", "/var/cache/app/a", "/tmp/a", "/var/cache/app/keys/a", "/var/cache/a"]
    results = [web.get(f"{probe.url}?path={path}").text for path in paths]
    assert results == ["created"] * 3 + ["Read-only file system"] * 2


def test_a_missing_volume_source_is_named(probe):
    environment = overlaid(
        probe.name, probe.language, ({"secret": {"secretName": "absent"}}, {"mountPath": "/keys"})
    )
    result = probe.try_apply(environment)
    assert result.returncode == 1
    assert "Secret default/absent does not exist" in result.stderr


@pytest.mark.parametrize("language", ["python"])
def test_nothing_is_added_to_a_folder_of_the_host(probe):
    environment = overlaid(probe.name, "python", ({"emptyDir": {}}, {"mountPath": "/etc/ssl/certs/mine"}))
    result = probe.try_apply(environment)
    assert result.returncode == 1
    assert "cannot mount a volume at /etc/ssl/certs/mine" in result.stderr


def test_the_restricted_pod_security_settings_are_accepted_and_true(probe):
    restricted = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    result = probe.try_apply(overlaid(probe.name, probe.language, securityContext=restricted))
    assert (result.returncode, "warning" in result.stderr) == (0, False), result.stderr
    lines = probe.get("/file", path="/proc/self/status")["content"].splitlines()
    status = {name: value.split() for name, _, value in (line.partition(":") for line in lines)}
    assert (status["NoNewPrivs"], status["Seccomp"], int(status["CapEff"][0], 16)) == (["1"], ["2"], 0)
    assert "0" not in status["Uid"]
