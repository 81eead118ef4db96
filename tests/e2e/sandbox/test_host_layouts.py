"""The operator's files stay hidden even where they lie close to what a function needs."""

import shutil

from e2e.sandbox.probes import UNREADABLE, Probe
from e2e.sandbox.users import require_root

SYSTEM_FOLDER = "/usr/local/src"


def move_into_system_folder(server) -> None:
    """Shows the server its own folder beneath /usr, in a mount namespace that ends with it."""
    require_root("make a mount")
    script = f'mount --bind "$0" {SYSTEM_FOLDER} && exec "$@"'
    places = [f"HOME={SYSTEM_FOLDER}/home", f"HEARTH_DATA_DIR={SYSTEM_FOLDER}/data"]
    server.prefix = ["unshare", "--mount", "sh", "-c", script, server.folder, "env", *places, *server.prefix]


def test_data_and_home_folders_inside_a_system_folder_are_hidden(user):
    with user.prepare() as hearth:
        move_into_system_folder(hearth)
        (hearth.folder / "public").write_text("for all")
        for probe in Probe.serve_each_language(hearth.start(), "probe").values():
            assert probe.do("read", f"{SYSTEM_FOLDER}/public") == "for all"
            assert probe.error("read", f"{SYSTEM_FOLDER}/data/canary") in UNREADABLE
            assert probe.error("read", f"{SYSTEM_FOLDER}/home/canary") in UNREADABLE


def test_landlock_refuses_a_data_folder_that_it_cannot_hide(user):
    with user.prepare("--isolation=landlock") as hearth:
        move_into_system_folder(hearth)
        hearth.launch()
        assert hearth.wait() == 1
        assert "functions could read the data folder" in hearth.stderr()
        assert "--data-dir" in hearth.stderr()


def test_a_toolchain_in_the_home_folder_shows_nothing_else_of_it(user):
    with user.prepare() as hearth:
        programs = hearth.home / "bin"
        programs.mkdir()
        node = shutil.copy(shutil.which("node", path=hearth.env["PATH"]), programs)
        (programs / "canary").write_text(hearth.canary)
        hearth.env["PATH"] = f"{programs}:{hearth.env['PATH']}"
        probe = Probe.serve(hearth.start(), "probe", "node")
        assert probe.do("link", "/proc/self/exe") == node
        assert probe.error("read", hearth.home / "canary") in UNREADABLE
        assert probe.error("read", programs / "canary") in UNREADABLE


def test_a_file_left_open_by_what_started_hearth_is_not_passed_on(user, language):
    with user.serve(through=["sh", "-c", 'exec "$@" 9<"$HOME/canary"', "sh"]) as hearth:
        probe = Probe.serve(hearth, "probe", language)
        # The worker is process 1 of its sandbox.
        open_files = probe.do("run", "find", "/proc/1/fd", "-ignore_readdir_race", "-printf", "%l\\n").split()
        assert "/dev/null" in open_files
        assert str(hearth.home / "canary") not in open_files
