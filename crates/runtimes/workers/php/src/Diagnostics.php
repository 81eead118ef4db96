<?php

declare(strict_types=1);

namespace Hearth;

/** Words PHP's errors, and keeps them out of replies. */
final class Diagnostics
{
    private const LABELS = [
        E_WARNING => 'Warning',
        E_USER_WARNING => 'Warning',
        E_NOTICE => 'Notice',
        E_USER_NOTICE => 'Notice',
        E_DEPRECATED => 'Deprecated',
        E_USER_DEPRECATED => 'Deprecated',
    ];

    public static function sendToLog(): void
    {
        ini_set('display_errors', '0');
        ini_set('log_errors', '1');
        ini_set('error_log', '');
        // This holds even after a function has turned display_errors on.
        set_error_handler(static function (int $level, string $message, string $file, int $line): bool {
            if (!isset(self::LABELS[$level]) || !(error_reporting() & $level)) {
                return false;
            }
            error_log('PHP ' . self::LABELS[$level] . ": $message in $file on line $line");
            return true;
        });
    }

    /** The error and its place on the first line, then the stack without the worker's part, then its causes. */
    public static function describe(\Throwable $error): string
    {
        if ($error instanceof Failure) {
            return $error->getMessage();
        }
        $kind = $error instanceof \ParseError ? 'PHP Parse error' : $error::class;
        $lines = ["$kind: {$error->getMessage()} in {$error->getFile()} on line {$error->getLine()}"];
        foreach (explode("\n", $error->getTraceAsString()) as $call) {
            if (!str_contains($call, ' ' . dirname(__DIR__) . '/') && !str_ends_with($call, '{main}')) {
                $lines[] = $call;
            }
        }
        if ($error->getPrevious() !== null) {
            $lines[] = 'Caused by ' . self::describe($error->getPrevious());
        }
        return implode("\n", $lines);
    }
}
