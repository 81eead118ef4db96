<?php

declare(strict_types=1);

namespace Hearth\Web;

/** The temporary files of the request in progress. */
final class Uploads
{
    /** @var list<string> */
    private static array $paths = [];

    /** @return array<string, string|int> Its entry in $_FILES. */
    public static function store(string $filename, string $type, string $content): array
    {
        $entry = ['name' => preg_replace('~^.*[/\\\\]~s', '', $filename), 'type' => $type, 'tmp_name' => ''];
        if ($filename === '') {
            return $entry + ['error' => UPLOAD_ERR_NO_FILE, 'size' => 0];
        }
        $path = tempnam(sys_get_temp_dir(), 'php');
        if ($path === false) {
            return $entry + ['error' => UPLOAD_ERR_NO_TMP_DIR, 'size' => 0];
        }
        self::$paths[] = $entry['tmp_name'] = $path;
        $error = file_put_contents($path, $content) === false ? UPLOAD_ERR_CANT_WRITE : UPLOAD_ERR_OK;
        return $entry + ['error' => $error, 'size' => strlen($content)];
    }

    public static function has(string $path): bool
    {
        return in_array($path, self::$paths, true);
    }

    public static function remove(): void
    {
        while (($path = array_pop(self::$paths)) !== null) {
            // The function may have moved it.
            @unlink($path);
        }
    }
}
