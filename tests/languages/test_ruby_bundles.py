"""Gemfiles, with gems that the tests make."""

import functools
import http.server
import json
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from harness import web
from harness.paths import write_files
from languages.scripted import Scripted
from workers.frames import Kind

pytestmark = pytest.mark.family("ruby")

NOWHERE = 'source "file:///nowhere"\n'
EXTENSION = {
    "ext/extconf.rb": 'require "mkmf"; create_makefile("compiled")',
    "ext/compiled.c": """
        #include <ruby.h>
        void Init_compiled(void) { rb_define_global_const("COMPILED", INT2FIX(7)); }
    """,
}


@pytest.fixture
def ruby(tmp_path):
    with Scripted("ruby", tmp_path) as own:
        yield own


def gem_source(folder: Path, name: str, files: dict[str, str] | None = None, version: str = "1.0") -> Path:
    """By default it has a constant with its name, in a folder that is not lib/."""
    files = files or {f"src/{name}.rb": f"{name.upper()} = {name!r}"}
    extensions = [it for it in files if it.endswith("extconf.rb")]
    specification = f"""
        Gem::Specification.new({name!r}, {version!r}) do |spec|
          spec.summary = spec.author = "test"
          spec.files, spec.extensions, spec.require_paths = {list(files)}, {extensions}, ["src"]
        end
    """
    return write_files(folder, files | {f"{name}.gemspec": specification})


def pack(source: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["gem", "build", "--silent"], cwd=source, check=True)
    shutil.move(next(source.glob("*.gem")), folder)


def commit(folder: Path) -> None:
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.com commit -qm a"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)


def built(ruby: Scripted, source: Path, **env: str) -> tuple[Path, str]:
    result, log = ruby.build(source, **env)
    assert result, log
    return result, log


def test_gems_of_every_kind_run_with_no_bundler(ruby, tmp_path):
    commit(gem_source(tmp_path / "remote", "remote"))
    source = ruby.write(
        {
            "Gemfile": f"""
                {NOWHERE}
                gem "cached"
                gem "compiled"
                gem "nearby", path: "gems/nearby"
                gem "remote", git: "{tmp_path}/remote"
            """,
            "main.rb": """
                require "bundler/setup"
                gem "cached", "~> 1.0"
                %w[cached compiled nearby remote].each { |name| require name }
                def handler = [CACHED, COMPILED, NEARBY, REMOTE, $LOADED_FEATURES.grep(/bundler.rb/)].to_json
            """,
        }
    )
    gem_source(source / "gems/nearby", "nearby")
    write_files(source, {"gems/nearby/test/never.rb": "raise"})
    pack(gem_source(tmp_path / "cached", "cached"), source / "vendor/cache")
    pack(gem_source(tmp_path / "compiled", "compiled", EXTENSION), source / "vendor/cache")
    code, _ = built(ruby, source)
    shutil.rmtree(tmp_path / "remote")

    expected = ["cached", 7, "nearby", "remote", []]
    assert json.loads(ruby.run(code).call().body) == expected

    record = code / "vendor/bundle/load_paths.tsv"
    record.write_text(record.read_text().replace("\tRuby 3", "\tRuby 2"))
    assert "the gem compiled was compiled for Ruby 2" in ruby.load(ruby.start(), code).text

    # As the build script of Fission's image leaves it, which knows only lib/ of a gem from Git.
    record.unlink()
    shutil.rmtree(code / "gems")
    write_files(
        code, {"main.rb": "require 'cached'; require 'compiled'; def handler = [CACHED, COMPILED].to_json"}
    )
    assert json.loads(ruby.run(code).call().body) == expected[:2]


def test_a_lock_from_another_machine_holds_its_versions(ruby, tmp_path):
    lock = (
        "GEM\n  remote: file:///nowhere/\n  specs:\n    old (1.0)\n\nPLATFORMS\n  arm64-darwin-21\n\n"
        "DEPENDENCIES\n  old\n\nRUBY VERSION\n   ruby 2.6.1p33\n\nBUNDLED WITH\n   9.16.1\n"
    )
    source = ruby.write(
        {
            "Gemfile": f'{NOWHERE}ruby "2.6.1"\ngem "old"\ngem "added"\n',
            "Gemfile.lock": lock,
            ".bundle/config": '---\nBUNDLE_PATH: "/elsewhere"\n',
            "main.rb": "require 'bundler/setup'; Bundler.require; def handler = OLD + ADDED",
        }
    )
    for version in ("1.0", "2.0"):
        files = {"src/old.rb": f"OLD = {version!r}"}
        pack(gem_source(tmp_path / version, "old", files, version), source / "vendor/cache")
    pack(gem_source(tmp_path / "added", "added"), source / "vendor/cache")
    code, log = built(ruby, source)

    assert "the Gemfile's `ruby` line is set aside" in log
    assert "Gemfile.lock did not cover the Gemfile, so Bundler chose added 1.0\n" in log
    assert ruby.run(code).call().text == "1.0added"


def test_a_gem_is_downloaded_once(ruby, tmp_path):
    index = {"versions": "---\nserved 1.0 0\n", "info/served": "---\n1.0 |\n"}
    pack(gem_source(tmp_path / "served", "served"), write_files(tmp_path / "site", index) / "gems")
    asked = []

    class Site(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(Site, directory=tmp_path / "site")
    ) as site:
        threading.Thread(target=site.serve_forever).start()
        ruby.callback(site.shutdown)
        files = {
            "Gemfile": f'source "http://127.0.0.1:{site.server_port}"\ngem "served"',
            "main.rb": "require 'served'; def handler = SERVED",
        }
        code, _ = [built(ruby, ruby.write(files)) for _ in range(2)][-1]

    assert asked.count("/gems/served-1.0.gem") == 1
    assert ruby.run(code).call().text == "served"


def bundle_marked_copies(code: Path, features: list[str]) -> None:
    """Each is the installed library with another version, and adds its name to `$marks`."""
    find = "ARGV.each { |name| require name; puts $LOAD_PATH.resolve_feature_path(name).last }"
    files = subprocess.check_output(["ruby", "-e", find, *features], text=True).splitlines()
    for feature, file in zip(features, files, strict=True):
        name = feature.partition("/")[0]
        own = code / f"vendor/bundle/ruby/2.6.0/gems/{name}-99.0/lib"
        shutil.copytree(file.removesuffix(f"{feature}.rb") + name, own / name)
        (own / f"{feature}.rb").write_text(f"{Path(file).read_text()}\n($marks ||= []) << {name!r}")


@pytest.mark.parametrize(
    ("worker_name", "entrypoint", "features"),
    [
        ("ruby", "handler", ["json", "logger", "rack"]),
        ("ruby-kubeless", "main.handler", ["json", "rack", "sinatra/base"]),
    ],
)
def test_a_bundles_own_libraries_take_the_place_of_the_workers(tmp_path, worker_name, entrypoint, features):
    with Scripted(worker_name, tmp_path) as ruby:
        code = ruby.write({"main.rb": "def handler(*) = [$marks.sort, ENV['NOTE']].to_json"})
        bundle_marked_copies(code, features)
        for warm in (True, False):
            worker = ruby.run(code, entrypoint, warm, NOTE="kept")
            assert json.loads(worker.call().body) == [[it.partition("/")[0] for it in features], "kept"]
            assert worker.log() == ""


def test_sinatra_keeps_its_own_rack(tmp_path):
    with Scripted("ruby-kubeless", tmp_path) as ruby:
        code = ruby.write({"main.rb": "require 'rack'; def handler(*) = $marks.to_json"})
        bundle_marked_copies(code, ["logger", "rack"])
        worker = ruby.run(code, "main.handler")
        assert json.loads(worker.call().body) == ["logger"]
        assert (
            worker.log()
            == "hearth: the bundle's rack 99.0 is not used; for that, add sinatra to the Gemfile\n"
        )


def test_a_build_fails_in_the_words_of_its_tools(ruby, tmp_path):
    result, log = ruby.build(ruby.write({"Gemfile": 'gem "absent", path: "."'}))
    assert (result, "Could not find gem 'absent'" in log) == (None, True), log

    result, log = ruby.build(ruby.write({"lib/a.rb": "1\nx = = 1"}))
    assert (result, "SyntaxError: lib/a.rb:2: syntax error" in log) == (None, True), log

    (only_ruby := tmp_path / "bin").mkdir()
    (only_ruby / "ruby").symlink_to(shutil.which("ruby"))
    result, log = ruby.build(ruby.write({"Gemfile": ""}), PATH=str(only_ruby))
    assert (result, log) == (
        None,
        "`bundle` is missing; install Bundler (Debian: apt install ruby-bundler)\n",
    )


def test_a_built_nameless_file_loads(ruby, tmp_path):
    result, _ = built(ruby, ruby.write({"source": "def handler = 'lone'"}) / "source")
    (folder := tmp_path / "unzipped").mkdir()
    shutil.move(result, folder)
    worker = ruby.start()
    assert ruby.load(worker, folder).kind == Kind.LOADED
    assert worker.call().text == "lone"


def test_deploy_builds_git_and_compiled_gems_in_the_sandbox(hearth, name, tmp_path):
    project = write_files(
        tmp_path / name,
        {
            "Gemfile": f'{NOWHERE}gem "compiled"\ngem "remote", git: "#{{__dir__}}/vendor/remote.bundle"\n',
            "main.rb": 'require "compiled"\nrequire "remote"\ndef handler = "#{REMOTE} #{COMPILED}"\n',
        },
    )
    pack(gem_source(tmp_path / "compiled", "compiled", EXTENSION), project / "vendor/cache")
    commit(remote := gem_source(tmp_path / "remote", "remote"))
    subprocess.run(
        ["git", "bundle", "create", "-q", project / "vendor/remote.bundle", "--all"], cwd=remote, check=True
    )
    try:
        assert web.request(hearth.deploy(project)).text == "remote 7"
    finally:
        hearth.run("delete", name, check=False)
