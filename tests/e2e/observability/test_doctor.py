"""`hearth doctor`, `hearth completions`, and when there is colour."""

import contextlib
import json
import os
import platform
import pty
import socket
import subprocess

import pytest
from harness import Server


def findings(server: Server, *flags: str) -> tuple[int, dict[str, dict]]:
    """The exit status, and the first finding about each subject."""
    result = server.run("doctor", "-o", "json", *flags, check=False)
    found = json.loads(result.stdout)
    assert all(it["remedy"] for it in found if it["level"] != "ok")
    return result.returncode, {it["subject"]: it for it in reversed(found)}


@pytest.mark.both_backends
def test_a_working_server_passes(server, pytestconfig):
    status, found = findings(server)
    assert (status, found["server"]["level"]) == (0, "ok")
    if not pytestconfig.option.cluster:
        assert "namespaces" in found["isolation"]["message"]
        assert platform.python_version() in found["Python"]["message"]
        assert "port" not in found


def test_each_flaw_is_named_with_its_remedy(make_server, tmp_path):
    (tmp_path / "file").touch()
    idle = make_server(
        start=False, env={"PATH": str(tmp_path), "HEARTH_CACHE_DIR": str(tmp_path / "file/cache")}
    )
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ports = [f"--listen={taken.getsockname()[1]}", "--internal-listen=0", "--api-listen=0"]
        status, found = findings(idle, *ports, "--isolation=none")
    subjects = ("server", "isolation", "port", "data folder", "cache folder", "Python")
    assert [found[it]["level"] for it in subjects] == ["note", "warning", "error", "ok", "error", "note"]
    assert "--listen" in found["port"]["remedy"] and "apt install python3" in found["Python"]["remedy"]
    assert status == 1 and not idle.data_dir.exists()


def test_bash_completes_commands_flags_and_values(server):
    script = server.run("completions", "bash").stdout

    def offers(*words: str) -> list[str]:
        line = f"COMP_WORDS=(hearth {' '.join(words)}); COMP_CWORD={len(words)}"
        call = f"_hearth hearth {words[-1]} {('hearth', *words)[-2]}"
        program = f'{script}\n{line}\n{call}\necho "${{COMPREPLY[@]}}"'
        return sorted(subprocess.check_output(["bash"], input=program, text=True).split())

    assert offers("do") == ["doctor"]
    assert offers("dev", "--stand") == ["--standalone"]
    assert offers("list", "--names") == ["--namespace"]
    assert offers("up", "--isolation", "l") == ["landlock"]


@pytest.mark.parametrize("shell", ["zsh", "fish", "elvish", "powershell"])
def test_other_shells_get_the_flags_too(server, shell):
    assert "standalone" in server.run("completions", shell).stdout


def on_terminal(server: Server, words: list, **variables: str) -> bytes:
    ours, theirs = pty.openpty()
    env = {name: it for name, it in server.env.items() if "COLOR" not in name} | {"TERM": "xterm"} | variables
    shown = b""
    with subprocess.Popen(server.command(*words), stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return shown


@pytest.mark.parametrize("words", [["--help"], ["check", "absent.yaml"], ["describe", "absent"]])
def test_colour_is_only_for_a_terminal_and_never_with_no_color(server, words):
    assert b"\x1b[" in on_terminal(server, words)
    assert b"\x1b[" not in on_terminal(server, words, NO_COLOR="1", CLICOLOR_FORCE="1")
    assert b"\x1b[" not in on_terminal(server, words, TERM="dumb", CI="true")
    piped = server.run(*words, check=False)
    assert "\x1b" not in piped.stdout + piped.stderr
