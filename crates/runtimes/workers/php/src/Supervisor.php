<?php

declare(strict_types=1);

namespace Hearth;

/**
 * The first process. It loads no library and none of the function, so a fork of it is a clean PHP. That is
 * needed after `exit` or a fatal error, and for a function with its own version of a class that is loaded already.
 */
final class Supervisor
{
    private const EXTENSIONS = ['pcntl', 'posix', 'tokenizer'];

    public static function run(Worker $worker, bool $rehearses): never
    {
        $missing = array_filter(self::EXTENSIONS, static fn (string $name): bool => !extension_loaded($name));
        if ($missing !== []) {
            $worker->refuse(
                "hearth's worker needs these extensions of PHP: " . implode(', ', $missing)
                . '. Debian has them in php-cli; in an image, add them with docker-php-ext-install'
            );
        }
        // It is waited for, and so reaches even process 1 of a namespace.
        pcntl_sigprocmask(SIG_BLOCK, [SIGTERM, SIGCHLD], $usualMask);
        $handover = null;
        do {
            [$ours, $theirs] = Descriptors::pair();
            $child = Fork::start();
            if ($child === 0) {
                fclose($ours);
                pcntl_sigprocmask(SIG_SETMASK, $usualMask);
                $handover === null ? $worker->start($theirs, $rehearses) : $worker->resume($theirs, $handover);
            }
            fclose($theirs);
            $status = self::waitFor($child);
            $handover = Handover::collect($ours);
            fclose($ours);
        } while ($handover !== null);
        exit(pcntl_wifsignaled($status) ? 128 + pcntl_wtermsig($status) : pcntl_wexitstatus($status));
    }

    private static function waitFor(int $child): int
    {
        while (@pcntl_sigwaitinfo([SIGTERM, SIGCHLD]) !== SIGTERM) {
            // Process 1 also inherits orphans.
            while (($ended = pcntl_wait($status, WNOHANG)) > 0) {
                if ($ended === $child) {
                    return $status;
                }
            }
        }
        posix_kill($child, SIGTERM);
        pcntl_waitpid($child, $status);
        exit(0);
    }
}
