"""The Debian package and the crates, as far as they can be tried without installing or compiling."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from e2e.sandbox.users import SYSTEM_PATH, User, unused_id
from e2e.service.manager import Service
from harness import REPOSITORY, web
from harness.catalogue import installed_libraries


def run(*command: str | Path) -> str:
    result = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert result.returncode == 0, f"{command} exited {result.returncode}:\n{result.stderr}"
    return result.stdout


def require(program: str) -> None:
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{program} is not installed")


@pytest.fixture(scope="module")
def root(hearth_binary):
    """The package's files, with its own in DEBIAN, where any user can reach them."""
    require("dpkg-deb")
    with tempfile.TemporaryDirectory(prefix="hearth-tests-", dir="/var/tmp") as folder:
        os.chmod(folder, 0o755)
        package = run("scripts/package-deb", "--compression", "none", hearth_binary, folder).strip()
        run("dpkg-deb", "--raw-extract", package, f"{folder}/unpacked")
        os.remove(package)
        yield Path(folder, "unpacked").resolve()


@pytest.fixture
def ordinary(root, make_server) -> User:
    """It gets a copy of the libraries, as it may lack the settings to fetch them."""
    make_server(env={"PATH": SYSTEM_PATH}).deploy(REPOSITORY / "examples/hello")
    version = run(shutil.which("python3", path=SYSTEM_PATH), "--version").split()[1]
    libraries, folder = installed_libraries("python", version), root.with_name("home")
    shutil.copytree(libraries, folder / "cache" / libraries.name, symlinks=True)
    env = {"PATH": SYSTEM_PATH, "HOME": str(folder), "HEARTH_CACHE_DIR": str(folder / "cache")}
    return User(os.geteuid() or unused_id(), root / "usr/bin/hearth", folder, env)


def test_the_package_describes_itself(root):
    control = (root / "DEBIAN/control").read_text()
    assert re.search(r"^Depends: libc6 \(>= 2\.\d+\)", control, re.MULTILINE)
    assert not re.search("@[A-Z]+@", control)
    assert all((root / it.lstrip("/")).is_file() for it in (root / "DEBIAN/conffiles").read_text().split())
    assert "--config" in (root / "usr/share/bash-completion/completions/hearth").read_text()
    # Debian 12's AppArmor would fail on the profile, so only postinst may put it there.
    assert not (root / "etc/apparmor.d").exists()


def test_an_ordinary_user_serves_the_example_from_it_as_the_unit_would(root, ordinary):
    def setting(unit: str, name: str) -> str:
        return re.search(f"^{name}=(.*)", (root / "lib/systemd/system" / unit).read_text(), re.MULTILINE)[1]

    binary, _, flag, config = setting("hearth.service", "ExecStart").split()
    names = [setting(it, "FileDescriptorName") for it in setting("hearth.service", "Sockets").split()]
    # This user has no cgroup.
    flags = [flag, f"{root}{config}", "--isolation=auto", "--internal-listen=0", "--api-listen=0"]
    folder = ordinary.folder
    as_user = {"env": ordinary.env, "prefix": ordinary.switch(), "client_prefix": ordinary.switch()}
    with Service(Path(f"{root}{binary}"), folder, names, *flags, **as_user) as service:
        example = shutil.copytree(REPOSITORY / "examples/hello", folder / "hello")
        ordinary.take(folder)
        service.start().deploy(example)
        assert web.get(f"http://{service.address('http')}/hello").text == "Hello, world!\n"


def test_systemd_finds_no_fault_in_the_units(root, tmp_path):
    require("systemd-analyze")
    for unit in (root / "lib/systemd/system").iterdir():
        (tmp_path / unit.name).write_text(unit.read_text().replace("=/usr/bin/", f"={root}/usr/bin/"))
    command = ["systemd-analyze", "verify", "--man=no", *tmp_path.iterdir()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0 and "hearth" not in result.stderr, result.stderr


def test_every_embedded_file_is_in_its_crates_package():
    embedding = re.compile(r'include_(?:str|bytes)!\(\s*"(.+?)"|#\[path = "(.+?)"|#\[folder = "(.+?)"')
    embedded: dict[Path, set[Path]] = {}
    for source in (REPOSITORY / "crates").glob("*/src/**/*.rs"):
        crate = REPOSITORY / "crates" / source.relative_to(REPOSITORY / "crates").parts[0]
        for included, module, folder in embedding.findall(source.read_text()):
            inside = run("git", "ls-files", crate / folder).splitlines() if folder else []
            files = [REPOSITORY / it for it in inside] or [(source.parent / (included or module)).resolve()]
            embedded.setdefault(crate, set()).update(files)
    assert {"runtimes", "console", "installation"} <= {it.name for it in embedded}
    for crate, files in embedded.items():
        listed = run(
            "cargo",
            "package",
            "--list",
            "--allow-dirty",
            "--offline",
            "--manifest-path",
            crate / "Cargo.toml",
        )
        assert not files - {crate / it for it in listed.splitlines()}
