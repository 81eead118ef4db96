<?php

declare(strict_types=1);

namespace Hearth\Kubeless;

use GuzzleHttp\Psr7\Response as PlainResponse;
use GuzzleHttp\Psr7\Utils;

/** With the usual helpers of Slim 3's response. */
final class Response extends PlainResponse
{
    public function write(string $text): self
    {
        $this->getBody()->write($text);
        return $this;
    }

    public function withJson(mixed $data, ?int $status = null, int $flags = 0): self
    {
        return $this->withBody(Utils::streamFor(''))
            ->withHeader('Content-Type', 'application/json')
            ->withStatus($status ?? $this->getStatusCode())
            ->write(json_encode($data, $flags | JSON_THROW_ON_ERROR));
    }

    public function withRedirect(string|\Stringable $url, ?int $status = null): self
    {
        $status ??= $this->getStatusCode() === 200 ? 302 : $this->getStatusCode();
        return $this->withHeader('Location', (string) $url)->withStatus($status);
    }
}
