<?php

declare(strict_types=1);

namespace Hearth\Fission;

use Hearth\Adapter;
use Hearth\Entrypoint;
use Hearth\Failure;
use Hearth\Order;

/** Fission's entrypoints: `file.php::function`, `file.php` for a script, or nothing. */
final class Loader
{
    private const DEFAULT_FUNCTION = 'handler';

    public static function locate(Order $order): Entrypoint
    {
        [$name, $function] = explode('::', $order->entrypoint, 2) + [1 => null];
        $code = realpath($order->code) ?: throw new Failure("the function's code is not at $order->code");
        $file = is_dir($code) ? self::findFile($code, $name) : $code;
        if ($order->entrypoint === '' && self::declaresDefault((string) file_get_contents($file))) {
            $function = self::DEFAULT_FUNCTION;
        }
        return new Entrypoint($code, $file, str_ends_with($name, '.php') ? $name : basename($file), $function);
    }

    public static function load(Entrypoint $entrypoint): Adapter
    {
        return $entrypoint->function === null ? new Script($entrypoint) : new Handler($entrypoint->import());
    }

    private static function findFile(string $folder, string $name): string
    {
        if (is_file($named = "$folder/" . ($name === '' ? 'index.php' : ltrim($name, '/')))) {
            return realpath($named);
        }
        $entries = array_diff(scandir($folder), ['.', '..']);
        $scripts = preg_grep('/\.php$/', $entries);
        $candidates = match (true) {
            // A build of a lone file gives a folder with that file in it, under a name of the builder's.
            $scripts === [] => count($entries) === 1 ? $entries : [],
            $name === '' => $scripts,
            default => [],
        };
        if (count($candidates) === 1 && is_file($only = "$folder/" . reset($candidates))) {
            return $only;
        }
        throw new Failure(
            ($name === '' ? 'the function has no entrypoint' : "the package has no file $name")
            . '; write file.php::function, or file.php for a script. The package has: '
            . implode(', ', array_slice($entries, 0, 20))
        );
    }

    /** Whether it is declared outside all braces, and so is no method. */
    private static function declaresDefault(string $source): bool
    {
        [$depth, $previous] = [0, null];
        foreach (\PhpToken::tokenize($source) as $token) {
            if ($depth === 0 && $previous === T_FUNCTION && strcasecmp($token->text, self::DEFAULT_FUNCTION) === 0) {
                return true;
            }
            $depth += (int) $token->is([ord('{'), T_CURLY_OPEN, T_DOLLAR_OPEN_CURLY_BRACES]);
            $depth -= (int) $token->is(ord('}'));
            $previous = $token->isIgnorable() ? $previous : $token->id;
        }
        return false;
    }
}
