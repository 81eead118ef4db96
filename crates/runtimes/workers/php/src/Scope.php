<?php

declare(strict_types=1);

namespace Hearth;

/** Runs a file where it sees none of the worker's variables. */
final class Scope
{
    /** @param array<string, mixed> $variables */
    public static function run(string $file, array $variables): void
    {
        (static function (): void {
            extract(func_get_arg(1), EXTR_REFS);
            require func_get_arg(0);
        })($file, $variables);
    }

    /**
     * Makes the file's variables globals, as they are in a program's main file. Its functions may rely on that.
     *
     * @param array<string, mixed> $variables
     */
    public static function runGlobally(string $file, string $source, array $variables = []): void
    {
        // Only those that it assigns or declares, since binding one hides PHP's warning that it is undefined.
        preg_match_all('/\$\w+\s*=(?!=)|\bglobal\s+\$[^;]+/', $source, $mentions);
        preg_match_all('/\$(?!this\b|GLOBALS\b|_[A-Z]+\b)(\w+)/', implode(' ', $mentions[0]), $found);
        foreach ($variables as $name => $value) {
            $GLOBALS[$name] = $value;
        }
        foreach ($found[1] as $name) {
            $variables[$name] = &$GLOBALS[$name];
        }
        self::run($file, $variables);
    }
}
