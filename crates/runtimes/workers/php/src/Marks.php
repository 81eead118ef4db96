<?php

declare(strict_types=1);

namespace Hearth;

/** Tells the log whose output follows. PHP cannot intercept its own writes, so every request is announced. */
final class Marks
{
    private static string $current = '';
    /** @var resource|null A copy, since a function may close STDERR. */
    private static $log = null;
    private static ?\Closure $awaitStraggler = null;

    public static function open(): void
    {
        self::$log ??= fopen('php://fd/2', 'wb') ?: null;
    }

    /** @param string $id Empty for no request. */
    public static function announce(string $id): void
    {
        if ($id !== '' && self::$awaitStraggler !== null) {
            (self::$awaitStraggler)();
            self::$awaitStraggler = null;
        }
        if ($id !== self::$current && is_resource(self::$log)) {
            @fwrite(self::$log, "\x1fhearth:$id\x1e");
            self::$current = $id;
        }
    }

    /** For a process that may still print after its request's reply. */
    public static function beforeNextRequest(\Closure $awaitStraggler): void
    {
        self::$awaitStraggler = $awaitStraggler;
    }
}
