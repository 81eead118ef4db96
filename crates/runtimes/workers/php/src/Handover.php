<?php

declare(strict_types=1);

namespace Hearth;

/** What a process that is ending leaves to the one that takes its place. */
final class Handover
{
    public function __construct(
        public readonly Order $order,
        /** Whether hearth has had its LOADED. */
        public readonly bool $isLoaded,
        /** Frames that were read and not acted on. */
        public readonly string $received,
    ) {
    }

    /** @param resource $socket Is read only once this process has gone, so the write must not wait. */
    public function leave($socket): void
    {
        stream_set_blocking($socket, false);
        fwrite($socket, serialize($this));
    }

    /**
     * Null if none was left, or only a part of one. hearth then replaces the worker, and sends again what had
     * not started.
     *
     * @param resource $socket
     */
    public static function collect($socket): ?self
    {
        stream_set_blocking($socket, false);
        $classes = ['allowed_classes' => [self::class, Order::class]];
        return @unserialize((string) stream_get_contents($socket), $classes) ?: null;
    }
}
