<?php

declare(strict_types=1);

namespace Hearth\Fission;

use Monolog\Handler\StreamHandler;
use Monolog\Level;
use Monolog\Logger;
use Psr\Log\AbstractLogger;
use Psr\Log\LoggerInterface;

final class Log
{
    private static ?LoggerInterface $logger = null;

    /** Monolog, as in Fission. In a pool the rehearsal has made it already. */
    public static function open(): LoggerInterface
    {
        return self::$logger ??= self::canLoadMonolog()
            ? new Logger('Function', [new StreamHandler('php://stdout')])
            : self::plain();
    }

    /** A system's Monolog 3 is a fatal error beside a function's psr/log 1. */
    private static function canLoadMonolog(): bool
    {
        return !enum_exists(Level::class) || (new \ReflectionParameter([LoggerInterface::class, 'info'], 0))->hasType();
    }

    private static function plain(): LoggerInterface
    {
        return new class extends AbstractLogger {
            public function log($level, $message, array $context = []): void
            {
                $details = json_encode($context, JSON_PARTIAL_OUTPUT_ON_ERROR | JSON_UNESCAPED_UNICODE);
                fprintf(STDOUT, "[%s] Function.%s: %s %s\n", date('c'), strtoupper($level), $message, $details);
            }
        };
    }
}
