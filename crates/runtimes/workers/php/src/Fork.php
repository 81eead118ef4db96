<?php

declare(strict_types=1);

namespace Hearth;

final class Fork
{
    /** The child's id, or 0 in the child. */
    public static function start(): int
    {
        $child = pcntl_fork();
        if ($child < 0) {
            throw new Failure('cannot start a process: ' . pcntl_strerror(pcntl_get_last_error()));
        }
        if ($child === 0) {
            mt_srand();
        }
        return $child;
    }
}
