<?php

declare(strict_types=1);

namespace Hearth;

/** The PSR-7 and PSR-3 libraries that the installer put in place. A function's own versions come first. */
final class Libraries
{
    /** Composer's name of each, and its namespace. */
    public const PACKAGES = [
        'guzzlehttp/psr7' => 'GuzzleHttp\\Psr7\\',
        'monolog/monolog' => 'Monolog\\',
        'psr/http-factory' => 'Psr\\Http\\Message\\',
        'psr/http-message' => 'Psr\\Http\\Message\\',
        'psr/log' => 'Psr\\Log\\',
    ];

    /** @var array<string, string> */
    private array $offered = self::PACKAGES;
    private bool $isInUse = false;

    public function __construct(private readonly string $folder)
    {
        spl_autoload_register($this->load(...));
    }

    /** Leaves to `$vendor` the packages that it has. False if it is too late for that in this process. */
    public function giveWayTo(string $vendor): bool
    {
        $isOurs = static fn (string $package): bool => !is_dir("$vendor/$package");
        $this->offered = array_filter(self::PACKAGES, $isOurs, ARRAY_FILTER_USE_KEY);
        return !$this->isInUse || $this->offered === self::PACKAGES;
    }

    private function load(string $class): void
    {
        foreach ($this->offered as $namespace) {
            $file = "$this->folder/classes/" . strtr($class, '\\', '/') . '.php';
            if (str_starts_with($class, $namespace) && is_file($file)) {
                $this->isInUse = true;
                require $file;
                return;
            }
        }
    }
}
