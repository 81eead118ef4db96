<?php

/**
 * PHP's own versions of these do nothing on the command line. The worker's command names them in
 * `disable_functions`, which lets them be defined anew.
 */

declare(strict_types=1);

use Hearth\Web\Globals;
use Hearth\Web\Headers;
use Hearth\Web\Uploads;

function header(string $header, bool $replace = true, int $response_code = 0): void
{
    Headers::set($header, $replace);
    http_response_code($response_code);
}

function header_remove(?string $name = null): void
{
    Headers::remove($name);
}

/** @return list<string> */
function headers_list(): array
{
    return array_map(static fn (array $line): string => implode(': ', $line), Headers::$lines);
}

function headers_sent(mixed &$filename = null, mixed &$line = null): bool
{
    return false;
}

function http_response_code(int $response_code = 0): int
{
    $previous = Headers::$status;
    Headers::$status = $response_code ?: $previous;
    return $previous;
}

function setcookie(
    string $name,
    ?string $value = '',
    array|int $expires_or_options = 0,
    ?string $path = '',
    ?string $domain = '',
    ?bool $secure = false,
    ?bool $httponly = false,
): bool {
    return setrawcookie($name, rawurlencode($value ?? ''), $expires_or_options, $path, $domain, $secure, $httponly);
}

function setrawcookie(
    string $name,
    ?string $value = '',
    array|int $expires_or_options = 0,
    ?string $path = '',
    ?string $domain = '',
    ?bool $secure = false,
    ?bool $httponly = false,
): bool {
    $listed = ['expires' => $expires_or_options] + compact('path', 'domain', 'secure', 'httponly');
    Headers::setCookie($name, $value ?? '', is_array($expires_or_options) ? $expires_or_options : $listed);
    return true;
}

function is_uploaded_file(string $filename): bool
{
    return Uploads::has($filename);
}

function move_uploaded_file(string $from, string $to): bool
{
    return Uploads::has($from) && rename($from, $to);
}

/** @return array<string, string> */
function getallheaders(): array
{
    return Globals::headers();
}
