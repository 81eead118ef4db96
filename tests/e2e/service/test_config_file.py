"""`up --config`. Its rules have unit tests; these show that the server obeys the result."""

import json

from e2e.service.manager import Service
from harness import REPOSITORY, wait_until, web, write_files

PORTS = "listen: 127.0.0.2:0\ninternal-listen: 0\napi-listen: 0\n"


def test_the_file_alone_sets_up_a_server_with_paths_from_its_own_folder(hearth_binary, tmp_path):
    write_files(tmp_path, {"etc/c.yaml": f"{PORTS}data-dir: ../data\npaths: [{REPOSITORY}/examples/hello]"})
    with Service(hearth_binary, tmp_path, [], "--config", tmp_path / "etc/c.yaml") as server:
        del server.env["HEARTH_DATA_DIR"]
        assert server.start().gateway.startswith("http://127.0.0.2:")
        wait_until(lambda: web.request(f"{server.gateway}/hello").status == 200)


def test_flags_and_variables_beat_the_file(make_server, tmp_path):
    write_files(tmp_path, {"c.yaml": f"{PORTS}data-dir: unused"})
    server = make_server("--config", tmp_path / "c.yaml")
    assert json.loads((server.data_dir / "endpoints.json").read_text())["gateway"].startswith(
        "http://127.0.0.1:"
    )
    assert not (tmp_path / "unused").exists()


def test_all_mistakes_are_reported_before_anything_is_touched(make_server, tmp_path):
    write_files(tmp_path, {"c.yaml": "# mine\nisolaton: full\nbuild-timeout: 5m\n"})
    server = make_server("--config", tmp_path / "c.yaml", start=False)
    server.launch()
    assert server.wait() == 2
    assert f'{tmp_path}/c.yaml:2: there is no setting "isolaton"; did you mean isolation?' in server.stderr()
    assert 'c.yaml:3: build-timeout cannot be "5m": write a whole number of seconds' in server.stderr()
    assert not server.data_dir.exists()
