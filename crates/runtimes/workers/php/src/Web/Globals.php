<?php

declare(strict_types=1);

namespace Hearth\Web;

use Hearth\Entrypoint;
use Hearth\Exchange;

/** The superglobals, as a web server fills them. */
final class Globals
{
    /** @var array<string, mixed> What every request has in $_SERVER. */
    private static array $server = [];
    /** @var array<string, list<string>> */
    private static array $headers = [];

    /** Also forgets the last request, which was the rehearsal's. */
    public static function describeScript(Entrypoint $entrypoint): void
    {
        $_SERVER = self::$server = [
            'SCRIPT_FILENAME' => $entrypoint->file,
            'SCRIPT_NAME' => '/',
            'PHP_SELF' => '/',
            'SERVER_PROTOCOL' => 'HTTP/1.1',
            'REMOTE_ADDR' => '127.0.0.1',
            'REQUEST_TIME' => time(),
            'REQUEST_TIME_FLOAT' => microtime(true),
        ] + $_ENV;
        $_GET = $_POST = $_COOKIE = $_FILES = $_REQUEST = self::$headers = [];
    }

    /** Keeps for every request what the function's file has added to $_SERVER, as libraries for .env files do. */
    public static function keepAdditions(): void
    {
        self::$server = $_SERVER;
    }

    public static function fill(Exchange $exchange, ?Form $form): void
    {
        self::$headers = $exchange->headers;
        $_SERVER = self::server($exchange);
        parse_str($_SERVER['QUERY_STRING'], $_GET);
        $_COOKIE = isset(self::$headers['Cookie']) ? self::cookies(implode(';', self::$headers['Cookie'])) : [];
        $_POST = $form->fields ?? [];
        $_FILES = $form->files ?? [];
        $_REQUEST = array_replace($_GET, $_POST);
    }

    /** @return array<string, string> */
    public static function headers(): array
    {
        return array_map(static fn (array $values): string => implode(', ', $values), self::$headers);
    }

    /** @return array<string, mixed> */
    private static function server(Exchange $exchange): array
    {
        $server = self::$server;
        $server['REQUEST_METHOD'] = $exchange->method;
        $server['REQUEST_URI'] = $exchange->target;
        $server['QUERY_STRING'] = explode('?', $exchange->target, 2)[1] ?? '';
        $server['REQUEST_TIME'] = (int) ($server['REQUEST_TIME_FLOAT'] = microtime(true));
        foreach ($exchange->headers as $name => $values) {
            // Proxy would pose as the variable HTTP_PROXY, and X_Name as X-Name.
            if ($name === 'Proxy' || str_contains((string) $name, '_')) {
                continue;
            }
            $key = strtoupper(strtr((string) $name, '-', '_'));
            $server["HTTP_$key"] = implode(', ', $values);
            if ($key === 'CONTENT_TYPE' || $key === 'CONTENT_LENGTH') {
                $server[$key] = $values[0];
            }
        }
        return $server;
    }

    /** @return array<string, string> */
    private static function cookies(string $header): array
    {
        $cookies = [];
        foreach (explode(';', $header) as $pair) {
            [$name, $value] = explode('=', trim($pair), 2) + [1 => ''];
            if ($name !== '') {
                $cookies[$name] ??= rawurldecode($value);
            }
        }
        return $cookies;
    }
}
