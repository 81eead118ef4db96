"""PHP from `hearth deploy` to a reply, in the sandbox."""

import json

import pytest
from harness import manifests, web
from harness.paths import write_files

pytestmark = [pytest.mark.family("php"), pytest.mark.one_machine]

HANDLER = """<?php
function handler($context) {
    $_GET && exit('left');
    $context['response']->getBody()->write(Words\\greeting() . (class_exists('Tool') ? ' with a tool' : ''));
}"""
PROJECT = {
    "index.php": HANDLER,
    "composer.json": json.dumps(
        {
            "repositories": [{"type": "path", "url": "packages/*"}, {"packagist.org": False}],
            "require": {"example/words": "1.0.0"},
            "require-dev": {"example/tool": "1.0.0"},
        }
    ),
    "packages/words/composer.json": json.dumps(
        {"name": "example/words", "version": "1.0.0", "autoload": {"files": ["words.php"]}}
    ),
    "packages/words/words.php": "<?php namespace Words; function greeting() { return 'hello'; }",
    "packages/tool/composer.json": json.dumps(
        {"name": "example/tool", "version": "1.0.0", "autoload": {"classmap": ["Tool.php"]}}
    ),
    "packages/tool/Tool.php": "<?php class Tool {}",
}


@pytest.fixture
def deploy(hearth, name, tmp_path):
    yield lambda files: hearth.run("deploy", write_files(tmp_path / name, files), check=False)
    hearth.run("delete", name, check=False)


def test_project_with_a_path_repository_outlives_exit(deploy):
    deployed = deploy(PROJECT)
    assert deployed.returncode == 0, deployed.stderr
    url = deployed.stdout.strip()
    assert [web.get(url + query).text for query in ("", "?leave=1", "")] == ["hello", "left", "hello"]


def test_syntax_error_in_any_file_fails_the_build(deploy):
    deployed = deploy(PROJECT | {"lib/my page.php": "<?php\n\necho 1 2;"})
    assert deployed.returncode == 1
    assert "syntax error" in deployed.stderr and "in lib/my page.php on line 3" in deployed.stderr


def test_missing_package_fails_the_build_in_composers_words(deploy):
    deployed = deploy({path: text for path, text in PROJECT.items() if "words" not in path})
    assert deployed.returncode == 1
    assert "requires example/words, it could not be found" in deployed.stderr


def test_version_1_calls_handler(hearth, name):
    code = "<?php function handler($context) { $context['response']->getBody()->write('first'); }"
    objects = [
        manifests.image_environment(name, "fission/php-env", version=1),
        manifests.package(name, name, code),
        manifests.function(name, name),
        manifests.trigger(name),
    ]
    try:
        hearth.apply(*objects)
        assert web.get(f"{hearth.gateway}/{name}").text == "first"
    finally:
        hearth.remove(*reversed(objects))
