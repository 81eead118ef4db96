"""`hearth up`: starting, stopping, and the data folder."""

import signal
import socket
import stat
from urllib.parse import urlsplit

import pytest
from harness import wait_until, web, write_files


def test_a_second_server_on_the_same_folder_is_refused_and_harms_nothing(make_server):
    first = make_server()
    endpoints = (first.data_dir / "endpoints.json").read_text()
    second = make_server(env={"HEARTH_DATA_DIR": str(first.data_dir)}, start=False)
    second.launch()
    assert second.wait() == 1
    assert str(first.data_dir) in second.stderr()
    assert (first.data_dir / "endpoints.json").read_text() == endpoints
    assert web.get(first.serve("after", "python", "def main(): return 'fine'")).text == "fine"


def test_a_port_in_use_is_named(make_server):
    idle = make_server(start=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        result = idle.run("up", "--listen", address, "--internal-listen=0", "--api-listen=0", check=False)
    assert result.returncode == 1
    assert address in result.stderr


def test_a_path_that_does_not_exist_is_refused(make_server):
    server = make_server("no-such-folder", start=False)
    server.launch()
    assert server.wait() == 1
    assert "no-such-folder" in server.stderr()


def test_a_path_that_fails_is_reported_and_the_next_is_served(make_server, tmp_path):
    write_files(tmp_path, {"bad.py": "def main(:\n", "good.py": "def main():\n    return 'fine'\n"})
    server = make_server(tmp_path / "bad.py", tmp_path / "good.py")
    wait_until(lambda: server.stdout().endswith("\n"))
    assert "SyntaxError" in server.stderr()
    assert web.get(server.stdout().strip()).text == "fine"


def test_credentials_and_state_are_for_the_owner_alone(server):
    assert stat.S_IMODE((server.data_dir / "kubeconfig").stat().st_mode) == 0o600
    assert stat.S_IMODE((server.data_dir / "state").stat().st_mode) == 0o700


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_a_signal_lets_a_request_in_flight_finish(private_probe, gate, number):
    server = private_probe.apply().server
    request = private_probe.hold(gate)
    arrival, descendants = gate.arrival(), server.descendants()
    server.process.send_signal(number)
    wait_until(lambda: "waiting for requests" in server.stderr())
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", urlsplit(server.gateway).port))
    arrival.release()
    assert request.reply().json()["instance"] == arrival.instance
    assert server.wait() == 0
    wait_until(lambda: not any(process.is_alive() for process in descendants))


def test_a_command_says_how_to_start_a_server_that_is_not_running(make_server):
    server = make_server(start=False)
    never_started = server.run("list", check=False)
    server.start().kill()
    for result in never_started, server.run("list", check=False):
        assert (result.returncode, result.stdout) == (1, "")
        assert "hearth up" in result.stderr
