<?php

/** Fills ./classes, one file to a class: from the system's libraries, or with `--composer` from the pinned ones. */

declare(strict_types=1);

// phpcs:disable PSR1.Files.SideEffects -- It is a program in one file.

/** The folder of each package's namespace. */
const FOLDERS = [
    'guzzlehttp/psr7/src' => 'GuzzleHttp/Psr7',
    'monolog/monolog/src/Monolog' => 'Monolog',
    'psr/http-factory/src' => 'Psr/Http/Message',
    'psr/http-message/src' => 'Psr/Http/Message',
    'psr/log/src' => 'Psr/Log',
];

function fail(string $reason): never
{
    fwrite(STDERR, "$reason\n");
    exit(1);
}

function copyClasses(string $from, string $to): void
{
    $files = new RecursiveIteratorIterator(new RecursiveDirectoryIterator($from, FilesystemIterator::SKIP_DOTS));
    foreach ($files as $path => $file) {
        $target = $to . substr($path, strlen($from));
        // The other files are a distribution's autoloaders.
        if (preg_match('/^([A-Z]\w*\.php|LICENSE)$/', $file->getFilename())) {
            is_dir(dirname($target)) || mkdir(dirname($target), recursive: true);
            copy($path, $target) || fail("cannot copy $path");
        }
    }
}

/** @return array<string, string> Where each folder is to be copied from. */
function systemFolders(): array
{
    $found = [];
    foreach (FOLDERS as $folder) {
        $found[stream_resolve_include_path($folder) ?: fail("$folder is not on PHP's include_path")] = $folder;
    }
    return $found;
}

/** @return array<string, string> */
function pinnedFolders(): array
{
    passthru('composer install --no-interaction --no-progress --no-plugins --no-scripts', $status);
    $status === 0 || fail('composer could not install the libraries');
    $found = [];
    foreach (FOLDERS as $source => $folder) {
        $found["vendor/$source"] = $folder;
        [$owner, $package] = explode('/', $source);
        copy("vendor/$owner/$package/LICENSE", "vendor/$source/LICENSE");
    }
    return $found;
}

foreach (in_array('--composer', $_SERVER['argv'], true) ? pinnedFolders() : systemFolders() as $source => $folder) {
    copyClasses($source, "classes/$folder");
}
// Every pod copies this folder.
passthru('rm -rf vendor composer.lock');
