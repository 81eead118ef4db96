<?php

declare(strict_types=1);

namespace Hearth;

/** Gives the worker the last word when `exit` or a fatal error ends the process. Neither can be caught. */
final class Ending
{
    private const FATAL = E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR | E_USER_ERROR | E_RECOVERABLE_ERROR;

    private static ?\Closure $action = null;
    private static int $owner = 0;

    /**
     * Replaces the earlier action. A process that the function forks does not run it.
     *
     * @param \Closure(?string): void $action Is given the fatal error, or null after `exit`.
     */
    public static function handleWith(\Closure $action): void
    {
        if (self::$owner === 0) {
            register_shutdown_function(self::begin(...));
        }
        [self::$action, self::$owner] = [$action, getmypid()];
    }

    public static function quit(): never
    {
        self::$action = null;
        exit(0);
    }

    private static function begin(): void
    {
        if (self::$action === null || self::$owner !== getmypid()) {
            return;
        }
        // The error may be that memory has run out.
        ini_set('memory_limit', '-1');
        $error = error_get_last();
        if ($error !== null && $error['type'] & self::FATAL) {
            (self::$action)("PHP Fatal error: {$error['message']} in {$error['file']} on line {$error['line']}");
        } else {
            // The function's own shutdown functions come first, as they may add to the reply.
            register_shutdown_function(self::$action, null);
        }
    }
}
