<?php

declare(strict_types=1);

namespace Hearth\Kubeless;

/** Kubeless's three metrics, by method. */
final class Metrics
{
    public const CONTENT_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

    private const BOUNDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, INF];
    /** Callers choose the method, so the number of labels needs a limit. */
    private const METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'];

    /** @var array<string, array{failures: int, seconds: float, buckets: list<int>}> */
    private array $tallies = [];

    public function add(string $method, float $seconds, bool $hasFailed): void
    {
        $tally = &$this->tallies[in_array($method, self::METHODS, true) ? $method : 'OTHER'];
        $tally ??= ['failures' => 0, 'seconds' => 0.0, 'buckets' => array_fill(0, count(self::BOUNDS), 0)];
        $bucket = 0;
        while ($seconds > self::BOUNDS[$bucket]) {
            $bucket++;
        }
        $tally['buckets'][$bucket]++;
        $tally['seconds'] += $seconds;
        $tally['failures'] += (int) $hasFailed;
    }

    public function text(): string
    {
        $calls = "# TYPE function_calls_total counter\n";
        $failures = "# TYPE function_failures_total counter\n";
        $durations = "# TYPE function_duration_seconds histogram\n";
        foreach ($this->tallies as $method => $tally) {
            [$label, $count] = ["method=\"$method\"", 0];
            foreach (self::BOUNDS as $bucket => $bound) {
                $count += $tally['buckets'][$bucket];
                $limit = $bound === INF ? '+Inf' : $bound;
                $durations .= "function_duration_seconds_bucket{{$label},le=\"$limit\"} $count\n";
            }
            $durations .= "function_duration_seconds_sum{{$label}} {$tally['seconds']}\n";
            $durations .= "function_duration_seconds_count{{$label}} $count\n";
            $calls .= "function_calls_total{{$label}} $count\n";
            $failures .= "function_failures_total{{$label}} {$tally['failures']}\n";
        }
        return $calls . $failures . $durations;
    }
}
