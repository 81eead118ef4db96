<?php

declare(strict_types=1);

namespace Hearth\Web;

use GuzzleHttp\Psr7\ServerRequest;
use GuzzleHttp\Psr7\Uri;
use Hearth\Exchange;
use Hearth\Refusal;
use Psr\Http\Message\ServerRequestInterface;

final class Requests
{
    /**
     * Makes the PSR-7 request, and fills the superglobals and php://input to match.
     *
     * @param class-string<ServerRequest> $class
     */
    public static function read(Exchange $exchange, string $class): ServerRequestInterface
    {
        $headers = $exchange->headers;
        $body = Input::$body = $exchange->readBody();
        $form = $body === null ? null : Form::parse($headers['Content-Type'][0] ?? '', $body);
        Globals::fill($exchange, $form);
        try {
            $uri = new Uri('http://' . ($headers['Host'][0] ?? 'localhost') . $exchange->target);
            $request = new $class($exchange->method, $uri, $headers, $body, '1.1', $_SERVER);
        } catch (\InvalidArgumentException $error) {
            throw new Refusal($error->getMessage(), 400);
        }
        if ($_GET !== []) {
            $request = $request->withQueryParams($_GET);
        }
        if ($_COOKIE !== []) {
            $request = $request->withCookieParams($_COOKIE);
        }
        if ($form !== null) {
            $request = $request->withParsedBody($_POST)->withUploadedFiles(ServerRequest::normalizeFiles($_FILES));
        }
        return $request;
    }
}
