<?php

declare(strict_types=1);

namespace Hearth\Fission;

use Hearth\Descriptors;
use Hearth\Diagnostics;
use Hearth\Ending;
use Hearth\Failure;
use Hearth\Fork;
use Hearth\Marks;
use Hearth\Output;
use Hearth\Web\Headers;

/** Runs each call of a script in a process of its own, so that it starts afresh as under a web server. */
final class Isolation
{
    private ?int $lastChild = null;

    /** The status and the headers that it sets become this process's. */
    public function outputOf(\Closure $script): string
    {
        // Only now, so that no reply waits for PHP to shut down.
        $this->reap();
        [$ours, $theirs] = Descriptors::pair();
        $this->lastChild = Fork::start();
        if ($this->lastChild === 0) {
            fclose($ours);
            self::runAndReport($script, $theirs);
        }
        fclose($theirs);
        Marks::beforeNextRequest($this->reap(...));
        $report = @unserialize((string) stream_get_contents($ours), ['allowed_classes' => false]);
        fclose($ours);
        if ($report === false) {
            $status = $this->reap();
            $cause = pcntl_wifsignaled($status) ? 'by signal ' . pcntl_wtermsig($status) : 'as it shut down';
            throw new Failure("the script was ended $cause");
        }
        [$error, $output, Headers::$status, Headers::$lines] = $report;
        return $error === null ? $output : throw new Failure($error);
    }

    /** @param resource $parent */
    private static function runAndReport(\Closure $script, $parent): never
    {
        $output = new Output(isLogged: false);
        $thrown = null;
        Ending::handleWith(static function (?string $fatalError) use ($parent, $output, &$thrown): void {
            fwrite($parent, serialize([$fatalError ?? $thrown, $output->finish(), Headers::$status, Headers::$lines]));
            // A program that the script has started may hold the socket too.
            stream_socket_shutdown($parent, STREAM_SHUT_WR);
        });
        try {
            $script();
        } catch (\Throwable $error) {
            $thrown = Diagnostics::describe($error);
        }
        exit(0);
    }

    private function reap(): int
    {
        $status = 0;
        if ($this->lastChild !== null) {
            pcntl_waitpid($this->lastChild, $status);
            $this->lastChild = null;
        }
        return $status;
    }
}
