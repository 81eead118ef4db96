<?php

declare(strict_types=1);

namespace Hearth\Web;

use Psr\Http\Message\ResponseInterface;

/** What `header()` and its relatives have set for the request in progress. */
final class Headers
{
    public static int $status = 200;
    /** @var list<array{string, string}> Names and values. */
    public static array $lines = [];

    public static function reset(): void
    {
        [self::$status, self::$lines] = [200, []];
    }

    public static function set(string $line, bool $replaces): void
    {
        if (preg_match('~^HTTP/\S+ +(\d{3})~i', $line, $found)) {
            self::$status = (int) $found[1];
            return;
        }
        if (!preg_match('/^([^:\s]+):([^\r\n\0]*)$/D', rtrim($line), $found)) {
            error_log('PHP Warning: header() needs one line such as "Name: value", not ' . json_encode($line));
            return;
        }
        if ($replaces) {
            self::remove($found[1]);
        }
        self::$lines[] = [$found[1], trim($found[2])];
        if (strcasecmp($found[1], 'Location') === 0 && self::$status !== 201 && intdiv(self::$status, 100) !== 3) {
            self::$status = 302;
        }
    }

    /** Null stands for all. */
    public static function remove(?string $name): void
    {
        $stays = static fn (array $line): bool => $name !== null && strcasecmp($line[0], $name) !== 0;
        self::$lines = array_values(array_filter(self::$lines, $stays));
    }

    /** @param array<string, mixed> $options As `setcookie` takes them. */
    public static function setCookie(string $name, string $value, array $options): void
    {
        if ($name === '' || strpbrk($name, "=,; \t") !== false || strpbrk($value, ",; \t") !== false) {
            throw new \ValueError("the name or the value of the cookie '$name' has a character that cookies cannot");
        }
        $options = array_change_key_case($options);
        $expires = $value === '' ? 1 : (int) ($options['expires'] ?? 0);
        $parts = ["$name=" . ($value === '' ? 'deleted' : $value)];
        if ($expires > 0) {
            $parts[] = 'expires=' . gmdate('D, d M Y H:i:s \G\M\T', $expires);
            $parts[] = 'Max-Age=' . max($expires - time(), 0);
        }
        foreach (['path', 'domain', 'secure', 'HttpOnly', 'SameSite'] as $attribute) {
            if ($setting = $options[strtolower($attribute)] ?? false) {
                $parts[] = in_array($attribute, ['secure', 'HttpOnly'], true) ? $attribute : "$attribute=$setting";
            }
        }
        self::set('Set-Cookie: ' . implode('; ', $parts), replaces: false);
    }

    /** Where both have a say the response wins, though cookies add up. */
    public static function addTo(ResponseInterface $response): ResponseInterface
    {
        $merged = $response;
        foreach (self::$lines as [$name, $value]) {
            if (!$response->hasHeader($name) || strcasecmp($name, 'Set-Cookie') === 0) {
                $merged = $merged->withAddedHeader($name, $value);
            }
        }
        return self::$status !== 200 && $merged->getStatusCode() === 200 ? $merged->withStatus(self::$status) : $merged;
    }
}
