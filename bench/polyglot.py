"""The languages of the measure `languages`, each with its greeting and its plain HTTP server."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench import image
from bench.client import LOOPBACK
from bench.contenders import Program
from bench.errors import BenchError
from bench.install import WORK
from bench.languages import FUNCTIONS
from bench.processes import output_of
from bench.results import Ratio

SOURCES = Path(__file__).with_name("servers")
SERVERS = WORK / "servers"


@dataclass(frozen=True)
class Entrant:
    title: str
    source: Path
    # Builds its plain server.
    baseline: Callable[[], Program] | None
    print_version: tuple[str, ...]
    # Fewer where a worker or a server takes long to start.
    samples_per_round: int
    ratio: Ratio = Ratio.FASTER
    at_least: float | None = None
    at_most: float | None = None

    def version(self) -> str:
        program, *arguments = self.print_version
        return output_of([_executable(program), *arguments]).splitlines()[0]


def _executable(name: str) -> Path:
    found = shutil.which(name)
    if not found:
        raise BenchError(
            f"{name} is missing; run scripts/install-languages, or leave it out with --languages"
        )
    return Path(found).resolve()


def _go() -> Program:
    image.build()
    return Program("net/http", (image.PROGRAM,), WORK)


def _java() -> Program:
    folder = SERVERS / "java"
    output_of([_executable("javac"), "-d", folder, SOURCES / "Server.java"])
    return Program("JDK's HttpServer", (_executable("java"), "Server"), folder)


def _dotnet() -> Program:
    dotnet, project, folder = _executable("dotnet"), SERVERS / "dotnet-project", SERVERS / "dotnet"
    shutil.copytree(SOURCES / "dotnet", project, dirs_exist_ok=True)
    # It needs no package, so its own folder will do as the only source of them.
    options = ["--disable-build-servers", f"--source={project}", f"--output={folder}"]
    output_of(["env", "DOTNET_CLI_TELEMETRY_OPTOUT=1", dotnet, "publish", project, *options])
    return Program("ASP.NET minimal API", (dotnet, "Server.dll"), folder)


def _ruby() -> Program:
    return Program("WEBrick", (_executable("ruby"), "webrick_server.rb"), SOURCES)


def _php() -> Program:
    return Program("php -S", (_executable("php"), "-S", f"{LOOPBACK}:{Program.PORT}", "server.php"), SOURCES)


def _perl() -> Program:
    return Program("Dancer2", (_executable("perl"), "dancer2_server.pl"), SOURCES)


# By the names that `--languages` takes.
ENTRANTS = {
    "go": Entrant("Go", FUNCTIONS / "hello.go", _go, ("go", "env", "GOVERSION"), 6, Ratio.AS_LONG, at_most=3),
    "java": Entrant("Java", FUNCTIONS / "Hello.java", _java, ("java", "--version"), 2, at_least=10),
    "dotnet": Entrant(".NET", FUNCTIONS / "Hello.cs", _dotnet, ("dotnet", "--version"), 2, at_least=10),
    "ruby": Entrant("Ruby", FUNCTIONS / "hello.rb", _ruby, ("ruby", "-eputs RUBY_VERSION"), 2, at_least=10),
    "php": Entrant("PHP", FUNCTIONS / "hello.php", _php, ("php", "-recho PHP_VERSION;"), 6, at_least=10),
    "perl": Entrant("Perl", FUNCTIONS / "hello.pl", _perl, ("perl", "-eprint $^V"), 2),
    "binary": Entrant(
        "Shell script", FUNCTIONS / "hello.sh", None, ("bash", "-c", "echo bash $BASH_VERSION"), 2
    ),
}
